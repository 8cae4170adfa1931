#include "cluster/letters.h"

#include "cluster/mail.h"

void letters_open(struct cluster *cluster, struct member *member)
{
    member->peer = ++cluster->serial;
    member->is_announced = false;
    mail_init(&member->letters);
}

static void tell(const struct cluster *cluster, const struct member *member, enum peer_state state)
{
    const struct cluster_post *post = &cluster->options.post;
    if (post->on_peer)
        post->on_peer(post->context, member->peer, state);
}

void letters_close(struct cluster *cluster, struct member *member)
{
    tell(cluster, member, PEER_GONE);
}

void letters_announce(struct cluster *cluster, struct member *member)
{
    bool is_present = member->feed.state != MEMBER_LAGGING && member_is_linked(member);
    if (is_present == member->is_announced)
        return;
    member->is_announced = is_present;
    tell(cluster, member, is_present ? PEER_PRESENT : PEER_ABSENT);
}

void letters_on_note(struct cluster *cluster, struct member *member, struct wire_mail *mail)
{
    const struct cluster_post *post = &cluster->options.post;
    mail_on_ack(cluster, &member->letters, mail->acked);
    struct assembled letter;
    while (assembler_next(&member->letters.in, &mail->segment, &letter)) {
        if (post->on_letter)
            post->on_letter(post->context, member->peer, letter.body);
        blob_unref(letter.body);
    }
}

void cluster_send_letter(struct cluster *cluster, uint64_t peer, struct blob *letter)
{
    LIST_FOR_EACH (link, &cluster->members)
        if (member_of(link)->peer == peer)
            mail_post(cluster, &member_of(link)->letters, 0, letter);
}

#include "cluster/mail.h"

/* A backlog this small is repeated whole in every note. That makes each note complete in itself,
 * so it may go on either link, and one that is lost or overtaken costs nothing. */
#define SMALL_BACKLOG_BYTES KIB
#define MAX_SEGMENT_BYTES (88 * KIB) /* two fit a frame beside a roster and the departures */
#define WINDOW_BYTES (4 * MAX_SEGMENT_BYTES)

void mail_init(struct mail *mail)
{
    *mail = (struct mail){0};
    journal_init(&mail->out);
}

void mail_fini(struct mail *mail)
{
    journal_fini(&mail->out);
    assembler_fini(&mail->in);
}

size_t mail_backlog(const struct mail *mail)
{
    return mail->out.head - mail->acked;
}

void mail_post(struct cluster *cluster, struct mail *mail, uint64_t tag, struct blob *body)
{
    if (mail_backlog(mail) == 0)
        mail->advanced_at = cluster->awake_us;
    journal_append(&mail->out, tag, body);
}

bool mail_fits_broadcast(const struct mail *mail)
{
    return mail_backlog(mail) <= SMALL_BACKLOG_BYTES;
}

bool mail_is_due(const struct mail *mail)
{
    return mail->sent < MIN(mail->out.head, mail->acked + WINDOW_BYTES) ||
           mail->in.position - mail->in_acked > WINDOW_BYTES / 4;
}

struct wire_mail mail_take_ack(struct mail *mail)
{
    mail->in_acked = mail->in.position;
    return (struct wire_mail){mail->in_acked, {.bytes = SLICE("")}};
}

struct wire_mail mail_take(struct mail *mail, enum link_kind kind, struct buffer *scratch)
{
    uint64_t from = mail->acked;
    uint64_t to = mail->out.head;
    if (!mail_fits_broadcast(mail)) {
        from = mail->sent_direct;
        to = MIN(to, MIN(from + MAX_SEGMENT_BYTES, mail->acked + WINDOW_BYTES));
        if (kind == LINK_BROADCAST)
            to = from;
    }
    mail->sent = MAX(mail->sent, to);
    if (kind == LINK_DIRECT)
        mail->sent_direct = to;

    scratch->size = 0;
    journal_read(&mail->out, from, to, scratch);
    return (struct wire_mail){mail_take_ack(mail).acked, {from, buffer_slice(scratch)}};
}

void mail_on_ack(struct cluster *cluster, struct mail *mail, uint64_t acked)
{
    if (acked <= mail->acked || acked > mail->out.head)
        return;
    mail->acked = acked;
    mail->sent = MAX(mail->sent, acked);
    mail->sent_direct = MAX(mail->sent_direct, acked);
    mail->advanced_at = cluster->awake_us;
    while (journal_oldest(&mail->out) && journal_oldest(&mail->out)->end <= acked)
        journal_drop_oldest(&mail->out);
}

void mail_resend(struct cluster *cluster, struct mail *mail)
{
    mail->sent = mail->acked;
    mail->sent_direct = mail->acked;
    mail->advanced_at = cluster->awake_us;
}

void mail_tick(struct cluster *cluster, struct mail *mail)
{
    if (mail_backlog(mail) > 0 && awake_since(cluster, mail->advanced_at) >= resend_us(cluster))
        mail_resend(cluster, mail);
}

size_t mail_memory(const struct mail *mail)
{
    return journal_memory(&mail->out) + mail->in.body.size;
}

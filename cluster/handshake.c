#include "cluster/handshake.h"

#include "cluster/lease.h"
#include "cluster/members.h"
#include "cluster/progress.h"
#include "cluster/reliable.h"
#include "cluster/seeds.h"
#include "cluster/update.h"
#include "common/crypto.h"

uint64_t handshake_timeout_us(const struct cluster *cluster)
{
    return MAX(3 * SECOND_US, 2 * cluster->options.member_timeout_us);
}

uint64_t handshake_new_challenge(struct cluster *cluster)
{
    uint64_t serial = ++cluster->serial;
    struct slice entropy = {cluster->options.entropy, sizeof(cluster->options.entropy)};
    struct crypto_mac mac = crypto_sign(entropy, (struct slice){(char *)&serial, sizeof(serial)});
    struct decoder random = {.rest = {mac.bytes, sizeof(mac.bytes)}};
    return decode_u64(&random) | 1;
}

uint64_t handshake_dial(struct cluster *cluster, enum link_kind kind, const struct address *address)
{
    uint64_t link = ++cluster->serial;
    cluster->options.network.dial(cluster->options.network.context, link, kind, address);
    return link;
}

void handshake_drop_link(struct cluster *cluster, uint64_t *link)
{
    if (*link != 0)
        cluster->options.network.hang_up(cluster->options.network.context, *link);
    *link = 0;
}

/* Fills in who we are, signs the hello and sends it. */
static void send_hello(struct cluster *cluster, uint64_t link, const struct address *local,
                       struct wire_hello *hello)
{
    hello->from = cluster->status.incarnation;
    hello->serial = ++cluster->serial;
    hello->uptime_us = uptime_us(cluster);
    hello->name = slice_of(cluster->options.name);
    hello->address =
        address_is_wildcard(&cluster->options.address) ? *local : cluster->options.address;
    hello->address.port = cluster->options.address.port;

    cluster->frame.size = 0;
    wire_encode_hello(&cluster->frame, hello, cluster->options.secret);
    update_transmit(cluster, hello->link_kind == LINK_DIRECT ? link : UPDATE_TO_ALL);
}

void handshake_probe(struct cluster *cluster, uint64_t link, const struct address *local,
                     uint64_t challenge)
{
    send_hello(cluster, link, local, &(struct wire_hello){.challenge = challenge});
}

static void greet(struct cluster *cluster, struct member *member, enum link_kind kind,
                  bool wants_reply)
{
    struct links *links = &member->links;
    if (links->stage < LINKS_GREETING || (kind == LINK_BROADCAST && !links->broadcast_is_up))
        return;
    if (wants_reply)
        links->greeted_at = cluster->awake_us;
    send_hello(cluster, links->link[kind], &links->local,
               &(struct wire_hello){
                   .to = member->incarnation,
                   .epoch = member->epoch,
                   .challenge = links->challenge,
                   .echo = links->their_challenge,
                   .probe = links->their_probe,
                   .lease_us = cluster->phase == PHASE_JOINING ? lease_grant(cluster, member) : 0,
                   .link_kind = (uint8_t)kind,
                   .wants_reply = wants_reply,
                   .hears_broadcast = links->hears_broadcast,
               });
}

static void enter(struct cluster *cluster, struct member *member, enum link_stage stage)
{
    member->links.stage = stage;
    member->links.stage_at = cluster->awake_us;
}

void handshake_start(struct cluster *cluster, struct member *member)
{
    member->links.challenge = handshake_new_challenge(cluster);
    member->links.challenged_us = cluster->now_us;
    member->links.link[LINK_DIRECT] = handshake_dial(cluster, LINK_DIRECT, &member->address);
    member->links.dialed_at = cluster->awake_us;
    enter(cluster, member, LINKS_DIALING);
}

void handshake_hang_up(struct cluster *cluster, struct member *member)
{
    handshake_drop_link(cluster, &member->links.link[LINK_DIRECT]);
    handshake_drop_link(cluster, &member->links.link[LINK_BROADCAST]);
    member->links.broadcast_is_up = false;
    enter(cluster, member, LINKS_DOWN);
}

static struct member *owner_of(const struct cluster *cluster, uint64_t id)
{
    LIST_FOR_EACH (link, &cluster->members) {
        const struct links *links = &member_of(link)->links;
        if (links->link[LINK_DIRECT] == id || links->link[LINK_BROADCAST] == id)
            return member_of(link);
    }
    return NULL;
}

void handshake_on_link_up(struct cluster *cluster, uint64_t link, const struct address *local)
{
    struct member *member = owner_of(cluster, link);
    if (!member)
        return;
    if (link == member->links.link[LINK_BROADCAST]) {
        member->links.broadcast_is_up = true;
        greet(cluster, member, LINK_BROADCAST, true);
        return;
    }
    member->links.local = *local;
    member->links.refused_us = 0;
    member->is_dead = false;
    enter(cluster, member, LINKS_GREETING);
    greet(cluster, member, LINK_DIRECT, true);
}

/* A member whose links have just closed holds up our replies, and its lease to us is running out.
 * So we are quick to find out whether it is dead. */
static uint64_t redial_us(const struct cluster *cluster, const struct member *member)
{
    bool is_urgent = member->links.lost_at > 0 && !member->is_dead &&
                     awake_since(cluster, member->links.lost_at) < progress_timeout_us(cluster);
    return is_urgent ? 0 : REDIAL_US;
}

void handshake_on_link_down(struct cluster *cluster, uint64_t link, enum link_failure failure)
{
    struct member *member = owner_of(cluster, link);
    if (!member)
        return;
    struct links *links = &member->links;
    bool was_linked = member_is_linked(member);
    handshake_hang_up(cluster, member);
    if (cluster->phase >= PHASE_PARTING)
        return;
    if (failure == LINK_REFUSED && links->refused_us <= member->alive_us) {
        links->refused_us = cluster->now_us;
        member->is_dead = false;
    }
    progress_on_links_lost(cluster, member);
    if (was_linked) {
        links->lost_at = cluster->awake_us;
        handshake_start(cluster, member);
    }
}

/* The hello echoes our challenge and is newer than any before it, so it is no recording. */
static void on_proof(struct cluster *cluster, struct member *member, struct pipe *pipe,
                     const struct wire_hello *hello)
{
    struct links *links = &member->links;
    if (!member->has_proved) {
        memcpy(member->name, hello->name.data, hello->name.size);
        members_admit(cluster, member, hello->uptime_us);
    } else if (hello->epoch > member->their_epoch) {
        members_on_new_epoch(cluster, member);
    }
    member->their_epoch = hello->epoch;
    member->heard_at = cluster->awake_us;
    lease_accept(member, links->challenged_us, hello->lease_us, 0);
    members_on_life(cluster, member);
    pipes_prove(cluster, pipe, member, hello->link_kind);
    if (hello->link_kind == LINK_BROADCAST && hello->challenge == links->their_challenge)
        links->hears_broadcast = true;

    if (links->stage == LINKS_GREETING) {
        links->link[LINK_BROADCAST] = handshake_dial(cluster, LINK_BROADCAST, &member->address);
        enter(cluster, member, LINKS_ATTACHING);
        members_remove_absent(cluster);
    } else if (links->stage == LINKS_ATTACHING && hello->hears_broadcast) {
        enter(cluster, member, LINKS_READY);
        member->is_header_due = true;
        progress_on_links_ready(cluster, member);
        reliable_resend(cluster, &member->answers);
        for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
            reliable_resend(cluster, &member->unicasts[lane]);
    }
}

/* A member that speaks up is worth dialing at once, at the address that it gives itself. */
static void follow(struct cluster *cluster, struct member *member, const struct address *address)
{
    if (member->links.stage < LINKS_ATTACHING && !address_equal(&member->address, address)) {
        handshake_hang_up(cluster, member);
        member->address = *address;
    }
    if (member->links.stage == LINKS_DOWN && cluster->phase < PHASE_PARTING)
        handshake_start(cluster, member);
}

static void on_greeting(struct cluster *cluster, struct member *member, struct pipe *pipe,
                        const struct wire_hello *hello)
{
    struct links *links = &member->links;
    uint64_t *serial = &links->their_serial[hello->link_kind];
    if (hello->serial <= *serial || hello->epoch < member->their_epoch)
        return;
    *serial = hello->serial;

    bool is_newest = hello->serial >= MAX(links->their_serial[0], links->their_serial[1]);
    bool has_new_challenge = is_newest && hello->challenge != links->their_challenge;
    if (has_new_challenge) {
        links->their_challenge = hello->challenge;
        links->hears_broadcast = false;
        follow(cluster, member, &hello->address);
    }

    bool is_proof = hello->echo == links->challenge;
    if (is_proof)
        on_proof(cluster, member, pipe, hello);
    /* A member that echoed an old challenge has to try again with the one in our reply. */
    if (hello->wants_reply)
        greet(cluster, member, LINK_DIRECT, !is_proof);
    if (has_new_challenge && links->stage == LINKS_ATTACHING)
        greet(cluster, member, LINK_BROADCAST, true);
}

void handshake_on_hello(struct cluster *cluster, struct pipe *pipe, const struct wire_hello *hello)
{
    bool is_for_us = hello->to == cluster->status.incarnation;
    if (hello->from == cluster->status.incarnation) {
        seeds_on_answer(cluster, hello->challenge, hello->from);
        return;
    }
    if ((!is_for_us && hello->link_kind == LINK_BROADCAST) ||
        (pipe->member && pipe->member->incarnation != hello->from))
        return;
    struct member *member = members_meet(cluster, hello->from, &hello->address);
    if (!member)
        return;

    if (is_for_us) {
        /* Proved again below if it should be; a new epoch closes the pipes proved under the old. */
        if (hello->epoch > member->their_epoch)
            pipe->member = NULL;
        seeds_on_answer(cluster, hello->probe, hello->from);
        on_greeting(cluster, member, pipe, hello);
        return;
    }
    /* A hello for whoever had our address before us is as good as a probe. */
    member->links.their_probe = hello->challenge;
    greet(cluster, member, LINK_DIRECT, false);
}

void handshake_write_header(struct cluster *cluster, struct member *member, enum link_kind kind,
                            struct wire_peer_header *header)
{
    memcpy(header->heard_serial, member->links.heard_serial, sizeof(header->heard_serial));
    if (kind == LINK_DIRECT)
        member->links.sent_direct_at = cluster->awake_us;
}

void handshake_on_header(struct cluster *cluster, struct member *member, enum link_kind kind,
                         uint64_t serial, const struct wire_peer_header *header)
{
    struct links *links = &member->links;
    links->heard_serial[kind] = MAX(links->heard_serial[kind], serial);
    for (enum link_kind ours = LINK_DIRECT; ours <= LINK_BROADCAST; ours++) {
        if (header->heard_serial[ours] <= links->confirmed_serial[ours])
            continue;
        links->confirmed_serial[ours] = header->heard_serial[ours];
        links->confirmed_at[ours] = cluster->awake_us;
    }
}

/* After a long partition, or once a firewall has forgotten a connection, TCP takes minutes to try
 * again or to give up; a new connection does not. */
static void watch_links(struct cluster *cluster, struct member *member)
{
    const struct links *links = &member->links;
    uint64_t patience_us = 2 * handshake_timeout_us(cluster);
    uint64_t confirmed_at =
        MIN(links->confirmed_at[LINK_DIRECT], links->confirmed_at[LINK_BROADCAST]);
    uint64_t unconfirmed_us = awake_since(cluster, MAX(confirmed_at, links->stage_at));
    uint64_t probe_us = unconfirmed_us > patience_us / 2 ? heartbeat_us(cluster) : patience_us / 3;
    if (unconfirmed_us > patience_us)
        handshake_on_link_down(cluster, links->link[LINK_DIRECT], LINK_CLOSED);
    else if (awake_since(cluster, links->sent_direct_at) >= probe_us)
        member->is_header_due = true;
}

void handshake_tick(struct cluster *cluster, struct member *member)
{
    struct links *links = &member->links;
    uint64_t in_stage_us = awake_since(cluster, links->stage_at);

    if (links->stage == LINKS_DOWN) {
        if (awake_since(cluster, links->dialed_at) >= redial_us(cluster, member) &&
            cluster->phase < PHASE_PARTING)
            handshake_start(cluster, member);
    } else if (links->stage == LINKS_READY) {
        watch_links(cluster, member);
    } else if (in_stage_us > handshake_timeout_us(cluster)) {
        handshake_hang_up(cluster, member);
    } else if (awake_since(cluster, links->greeted_at) >= REDIAL_US) {
        greet(cluster, member, LINK_DIRECT, true);
        greet(cluster, member, LINK_BROADCAST, true);
    }
}

#include "cluster/update.h"

#include "cluster/departures.h"
#include "cluster/handshake.h"
#include "cluster/lease.h"
#include "cluster/members.h"
#include "cluster/progress.h"
#include "cluster/receiver.h"
#include "cluster/reliable.h"
#include "cluster/unicast.h"

void update_transmit(struct cluster *cluster, uint64_t link)
{
    const struct cluster_network *network = &cluster->options.network;
    CHECK(cluster->frame.size <= CLUSTER_MAX_FRAME_SIZE);
    cluster->status.frames_sent++;
    if (link == UPDATE_TO_ALL)
        network->broadcast(network->context, buffer_slice(&cluster->frame));
    else
        network->send(network->context, link, buffer_slice(&cluster->frame));
}

void update_free_scratch(struct cluster *cluster)
{
    buffer_fini(&cluster->frame);
    buffer_fini(&cluster->headers);
    buffer_fini(&cluster->peer_list);
    buffer_fini(&cluster->answers);
    for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
        buffer_fini(&cluster->unicasts[lane]);
}

/* Echoes ride on the member's heartbeats. That is too late when we wait for one in order to replay
 * to it, take it in step or leave, and too seldom if its member-timeout is far longer than ours. */
static bool needs_echo(const struct cluster *cluster, const struct member *member)
{
    return member->echo_us == 0 || cluster->phase == PHASE_FLUSHING ||
           awake_since(cluster, member->echoed_at) >= 3 * heartbeat_us(cluster);
}

static void add_header(struct cluster *cluster, struct member *member, enum link_kind kind)
{
    bool is_first = cluster->headers.size == 0;
    struct wire_peer_header header = {
        .to = member->incarnation,
        .epoch = member->their_epoch,
        .waiting = member->progress.state == MEMBER_IN_STEP,
        .waits_from = member->progress.waits_from,
        .lease_us = lease_grant(cluster, member),
        .congested = cluster->is_congested,
        .wants_echo = needs_echo(cluster, member),
        .heard_us = member->their_sent_us,
        .held_us = cluster->now_us - member->received_us,
    };
    handshake_write_header(cluster, member, kind, &header);
    header.answers = reliable_take(&member->answers, kind, &cluster->answers);
    for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
        header.unicasts[lane] = kind == LINK_DIRECT ? reliable_take(&member->unicasts[lane], kind,
                                                                    &cluster->unicasts[lane])
                                                    : reliable_take_ack(&member->unicasts[lane]);
    wire_encode_peer_header(&cluster->headers, &header);
    member->is_header_due = false;

    const uint64_t *confirmed = member->links.confirmed_serial;
    uint64_t serial = MAX(confirmed[LINK_DIRECT], confirmed[LINK_BROADCAST]);
    cluster->headers_serial = is_first ? serial : MIN(cluster->headers_serial, serial);
}

static struct slice write_peer_list(struct cluster *cluster)
{
    cluster->peer_list.size = 0;
    LIST_FOR_EACH (link, &cluster->members) {
        const struct member *member = member_of(link);
        if (member->progress.state == MEMBER_IN_STEP && !member->has_ended)
            wire_encode_peer(&cluster->peer_list,
                             &(struct wire_peer){member->incarnation, member->address});
    }
    return buffer_slice(&cluster->peer_list);
}

static uint64_t send_with_headers(struct cluster *cluster, uint64_t link, bool has_peer_list,
                                  uint64_t from, uint64_t to)
{
    const struct send_log *send_log = &cluster->send_log;
    bool is_goodbye = cluster->phase >= PHASE_PARTING;
    has_peer_list |= is_goodbye;
    struct wire_update update = {
        .serial = ++cluster->serial,
        .sent_us = uptime_us(cluster),
        .settled = is_goodbye ? send_log->journal.head : send_log->settled,
        .floor = send_log->journal.floor,
        .floor_us = send_log->journal.floor_tag,
        .has_joined = cluster->phase != PHASE_JOINING,
        .goodbye = is_goodbye,
        .has_peer_list = has_peer_list,
        .peer_list = has_peer_list ? write_peer_list(cluster) : SLICE(""),
        .headers = buffer_slice(&cluster->headers),
        .departures = departures_write(cluster, cluster->headers_serial),
        .batches.position = from,
    };
    cluster->frame.size = 0;
    wire_encode_update(&cluster->frame, &update);
    to = MIN(to, from + CLUSTER_MAX_FRAME_SIZE - cluster->frame.size);
    if (from < to)
        journal_read(&send_log->journal, from, to, &cluster->frame);
    update_transmit(cluster, link);
    cluster->headers.size = 0;
    return to;
}

static bool is_heartbeat_due(const struct cluster *cluster)
{
    return awake_since(cluster, cluster->heartbeat_at) >=
           MIN(heartbeat_us(cluster), CLUSTER_MAX_HEARTBEAT_US);
}

uint64_t update_broadcast(struct cluster *cluster, uint64_t from, uint64_t to)
{
    bool is_heartbeat = is_heartbeat_due(cluster);
    if (is_heartbeat)
        cluster->heartbeat_at = cluster->awake_us;
    LIST_FOR_EACH (link, &cluster->members)
        if (member_is_linked(member_of(link)))
            add_header(cluster, member_of(link), LINK_BROADCAST);
    if (cluster->headers.size == 0)
        return to;
    return send_with_headers(cluster, UPDATE_TO_ALL, is_heartbeat, from, to);
}

uint64_t update_send(struct cluster *cluster, struct member *member, uint64_t from, uint64_t to)
{
    bool has_peer_list = member->is_peer_list_due;
    member->is_peer_list_due = false;
    add_header(cluster, member, LINK_DIRECT);
    return send_with_headers(cluster, member->links.link[LINK_DIRECT], has_peer_list, from, to);
}

static bool is_update_due(const struct cluster *cluster, const struct member *member)
{
    bool can_answers_wait =
        cluster_is_gathering(cluster) && reliable_fits_broadcast(&member->answers);
    return member->is_header_due || member->is_peer_list_due ||
           reliable_is_due(&member->unicasts[LANE_REQUESTS]) ||
           reliable_is_due(&member->unicasts[LANE_CONSENSUS]) ||
           (reliable_is_due(&member->answers) && !can_answers_wait);
}

void update_send_due(struct cluster *cluster)
{
    if (is_heartbeat_due(cluster)) {
        update_broadcast(cluster, 0, 0);
        /* No batch was there to carry the heartbeat, so any burst is over. */
        update_free_scratch(cluster);
    }
    LIST_FOR_EACH (link, &cluster->members) {
        struct member *member = member_of(link);
        while (member_is_linked(member) && is_update_due(cluster, member))
            update_send(cluster, member, 0, 0);
    }
}

static bool find_our_header(const struct cluster *cluster, const struct member *member,
                            struct slice headers, struct wire_peer_header *header)
{
    while (wire_next_peer_header(&headers, header))
        if (header->to == cluster->status.incarnation)
            return header->epoch == member->epoch;
    return false;
}

/* What only the newest update may tell us, since the two pipes overtake each other. */
static void take_news(struct cluster *cluster, struct member *member,
                      const struct wire_update *update, const struct wire_peer_header *header)
{
    member->is_header_due |= header->wants_echo;
    member->serial = update->serial;
    member->their_sent_us = update->sent_us;
    member->received_us = cluster->now_us;
    member->progress.is_congested = header->congested;
    member->receiver.is_waited_for = header->waiting;
    member->receiver.waits_from = header->waits_from;

    if (header->heard_us > member->echo_us && header->heard_us <= uptime_us(cluster)) {
        uint64_t elapsed_us = uptime_us(cluster) - header->heard_us;
        member->echo_us = header->heard_us;
        member->echoed_at = cluster->awake_us;
        member->round_trip_us = elapsed_us - MIN(header->held_us, elapsed_us);
    }
}

static void take_answers(struct cluster *cluster, struct member *member,
                         struct wire_channel *channel)
{
    reliable_on_ack(cluster, &member->answers, channel->acked);
    struct assembled message;
    while (assembler_next(&member->answers.in, &channel->segment, &message)) {
        progress_on_ack(cluster, member, message.tag, message.body->bytes);
        blob_unref(message.body);
    }
}

/* The earliest that the peer header can have been sent, on our clock: it echoes a frame of ours, or
 * else at least our epoch. */
static uint64_t earliest_sent_us(const struct cluster *cluster, const struct member *member,
                                 const struct wire_peer_header *header)
{
    if (header->heard_us == 0)
        return member->met_us;
    return MIN(cluster->started_us + header->heard_us + less_drift(header->held_us),
               cluster->now_us);
}

static void take_peer_list(struct cluster *cluster, struct slice peer_list)
{
    for (struct wire_peer peer; wire_next_peer(&peer_list, &peer);) {
        struct member *member = members_meet(cluster, peer.incarnation, &peer.address);
        if (member)
            member->is_vouched_for = true;
    }
}

void update_receive(struct cluster *cluster, struct member *member, enum link_kind kind,
                    const struct wire_update *update)
{
    struct wire_peer_header header;
    if (!find_our_header(cluster, member, update->headers, &header))
        return;
    uint64_t sent_us = earliest_sent_us(cluster, member, &header);
    member->heard_at = cluster->awake_us;
    lease_accept(member, sent_us, header.lease_us, header.waits_from);
    members_on_life(cluster, member);
    handshake_on_header(cluster, member, kind, update->serial, &header);
    if (update->serial > member->serial)
        take_news(cluster, member, update, &header);
    take_peer_list(cluster, update->peer_list);
    departures_read(cluster, update->departures);
    take_answers(cluster, member, &header.answers);
    for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
        unicast_on_header(cluster, member, lane, &header.unicasts[lane]);
    receiver_on_update(cluster, member, update, sent_us);

    if (update->has_peer_list && header.waiting) {
        member->has_welcomed = true;
        cluster->has_full_peer_list |= update->has_joined;
    }
    if (update->goodbye)
        members_on_goodbye(cluster, member, update->settled);
}

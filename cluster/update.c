#include "cluster/update.h"

#include "cluster/departures.h"
#include "cluster/feed.h"
#include "cluster/handshake.h"
#include "cluster/intake.h"
#include "cluster/lease.h"
#include "cluster/letters.h"
#include "cluster/mail.h"
#include "cluster/members.h"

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
    buffer_fini(&cluster->notes);
    buffer_fini(&cluster->roster);
    buffer_fini(&cluster->answers);
    buffer_fini(&cluster->letters);
}

/* Echoes ride on the member's heartbeats. That is too late when we wait for one in order to replay
 * to it, take it in step or leave, and too seldom if its member-timeout is far longer than ours. */
static bool needs_echo(const struct cluster *cluster, const struct member *member)
{
    return member->echo_us == 0 || cluster->phase == PHASE_FLUSHING ||
           awake_since(cluster, member->echoed_at) >= 3 * heartbeat_us(cluster);
}

static void add_note(struct cluster *cluster, struct member *member, enum link_kind kind)
{
    bool is_first = cluster->notes.size == 0;
    struct wire_note note = {
        .to = member->incarnation,
        .tie = member->their_tie,
        .waiting = member->feed.state == MEMBER_IN_STEP,
        .waits_from = member->feed.waits_from,
        .lease_us = lease_grant(cluster, member),
        .congested = cluster->is_congested,
        .wants_echo = needs_echo(cluster, member),
        .heard_us = member->their_sent_us,
        .held_us = cluster->now_us - member->received_us,
    };
    handshake_write_note(cluster, member, kind, &note);
    note.answers = mail_take(&member->answers, kind, &cluster->answers);
    note.letters = kind == LINK_DIRECT ? mail_take(&member->letters, kind, &cluster->letters)
                                       : mail_take_ack(&member->letters);
    wire_encode_note(&cluster->notes, &note);
    member->is_note_due = false;

    const uint64_t *confirmed = member->links.confirmed_serial;
    uint64_t serial = MAX(confirmed[LINK_DIRECT], confirmed[LINK_BROADCAST]);
    cluster->notes_serial = is_first ? serial : MIN(cluster->notes_serial, serial);
}

static struct slice write_roster(struct cluster *cluster)
{
    cluster->roster.size = 0;
    LIST_FOR_EACH (link, &cluster->members) {
        const struct member *member = member_of(link);
        if (member->feed.state == MEMBER_IN_STEP && !member->has_ended)
            wire_encode_peer(&cluster->roster,
                             &(struct wire_peer){member->incarnation, member->address});
    }
    return buffer_slice(&cluster->roster);
}

static uint64_t send_with_notes(struct cluster *cluster, uint64_t link, bool has_roster,
                                uint64_t from, uint64_t to)
{
    const struct origin *origin = &cluster->origin;
    bool is_goodbye = cluster->phase >= PHASE_PARTING;
    has_roster |= is_goodbye;
    struct wire_update update = {
        .serial = ++cluster->serial,
        .sent_us = uptime_us(cluster),
        .settled = is_goodbye ? origin->log.head : origin->settled,
        .floor = origin->log.floor,
        .floor_us = origin->log.floor_tag,
        .has_joined = cluster->phase != PHASE_JOINING,
        .goodbye = is_goodbye,
        .has_roster = has_roster,
        .roster = has_roster ? write_roster(cluster) : SLICE(""),
        .notes = buffer_slice(&cluster->notes),
        .departures = departures_write(cluster, cluster->notes_serial),
        .calls.position = from,
    };
    cluster->frame.size = 0;
    wire_encode_update(&cluster->frame, &update);
    to = MIN(to, from + CLUSTER_MAX_FRAME_SIZE - cluster->frame.size);
    if (from < to)
        journal_read(&origin->log, from, to, &cluster->frame);
    update_transmit(cluster, link);
    cluster->notes.size = 0;
    return to;
}

static bool is_heartbeat_due(const struct cluster *cluster)
{
    return awake_since(cluster, cluster->heartbeat_at) >= heartbeat_us(cluster);
}

uint64_t update_broadcast(struct cluster *cluster, uint64_t from, uint64_t to)
{
    bool is_heartbeat = is_heartbeat_due(cluster);
    if (is_heartbeat)
        cluster->heartbeat_at = cluster->awake_us;
    LIST_FOR_EACH (link, &cluster->members)
        if (member_is_linked(member_of(link)))
            add_note(cluster, member_of(link), LINK_BROADCAST);
    if (cluster->notes.size == 0)
        return to;
    return send_with_notes(cluster, UPDATE_TO_ALL, is_heartbeat, from, to);
}

uint64_t update_send(struct cluster *cluster, struct member *member, uint64_t from, uint64_t to)
{
    bool has_roster = member->is_roster_due;
    member->is_roster_due = false;
    add_note(cluster, member, LINK_DIRECT);
    return send_with_notes(cluster, member->links.link[LINK_DIRECT], has_roster, from, to);
}

static bool is_update_due(const struct cluster *cluster, const struct member *member)
{
    bool can_answers_wait = cluster_is_gathering(cluster) && mail_fits_broadcast(&member->answers);
    return member->is_note_due || member->is_roster_due || mail_is_due(&member->letters) ||
           (mail_is_due(&member->answers) && !can_answers_wait);
}

void update_send_due(struct cluster *cluster)
{
    if (is_heartbeat_due(cluster)) {
        update_broadcast(cluster, 0, 0);
        /* No call was there to carry the heartbeat, so any burst is over. */
        update_free_scratch(cluster);
    }
    LIST_FOR_EACH (link, &cluster->members) {
        struct member *member = member_of(link);
        while (member_is_linked(member) && is_update_due(cluster, member))
            update_send(cluster, member, 0, 0);
    }
}

static bool find_our_note(const struct cluster *cluster, const struct member *member,
                          struct slice notes, struct wire_note *note)
{
    while (wire_next_note(&notes, note))
        if (note->to == cluster->status.incarnation)
            return note->tie == member->tie;
    return false;
}

/* What only the newest update may tell us, since the two pipes overtake each other. */
static void take_news(struct cluster *cluster, struct member *member,
                      const struct wire_update *update, const struct wire_note *note)
{
    member->is_note_due |= note->wants_echo;
    member->serial = update->serial;
    member->their_sent_us = update->sent_us;
    member->received_us = cluster->now_us;
    member->feed.is_congested = note->congested;
    member->intake.is_waited_for = note->waiting;
    member->intake.waits_from = note->waits_from;

    if (note->heard_us > member->echo_us && note->heard_us <= uptime_us(cluster)) {
        uint64_t elapsed_us = uptime_us(cluster) - note->heard_us;
        member->echo_us = note->heard_us;
        member->echoed_at = cluster->awake_us;
        member->round_trip_us = elapsed_us - MIN(note->held_us, elapsed_us);
    }
}

static void take_answers(struct cluster *cluster, struct member *member, struct wire_mail *mail)
{
    mail_on_ack(cluster, &member->answers, mail->acked);
    struct assembled message;
    while (assembler_next(&member->answers.in, &mail->segment, &message)) {
        feed_on_progress(cluster, member, message.tag, message.body->bytes);
        blob_unref(message.body);
    }
}

/* The earliest that the note can have been sent, on our clock: it echoes a frame of ours, or else
 * at least our tie. */
static uint64_t earliest_sent_us(const struct cluster *cluster, const struct member *member,
                                 const struct wire_note *note)
{
    if (note->heard_us == 0)
        return member->met_us;
    return MIN(cluster->started_us + note->heard_us + less_drift(note->held_us), cluster->now_us);
}

static void take_roster(struct cluster *cluster, struct slice roster)
{
    for (struct wire_peer peer; wire_next_peer(&roster, &peer);) {
        struct member *member = members_meet(cluster, peer.incarnation, &peer.address);
        if (member)
            member->is_vouched_for = true;
    }
}

void update_receive(struct cluster *cluster, struct member *member, enum link_kind kind,
                    const struct wire_update *update)
{
    struct wire_note note;
    if (!find_our_note(cluster, member, update->notes, &note))
        return;
    uint64_t sent_us = earliest_sent_us(cluster, member, &note);
    member->heard_at = cluster->awake_us;
    lease_accept(member, sent_us, note.lease_us, note.waits_from);
    departures_on_life(cluster, member);
    handshake_on_note(cluster, member, kind, update->serial, &note);
    if (update->serial > member->serial)
        take_news(cluster, member, update, &note);
    take_roster(cluster, update->roster);
    departures_read(cluster, update->departures);
    take_answers(cluster, member, &note.answers);
    letters_on_note(cluster, member, &note.letters);
    intake_on_update(cluster, member, update, sent_us);

    if (update->has_roster && note.waiting) {
        member->has_welcomed = true;
        cluster->has_full_roster |= update->has_joined;
    }
    if (update->goodbye)
        members_on_goodbye(cluster, member, update->settled);
}

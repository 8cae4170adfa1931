#include "cluster/consensus/consensus.h"

#include <errno.h>
#include <xxhash.h>

#include "cluster/consensus/apply.h"
#include "cluster/consensus/lifecycle.h"
#include "cluster/consensus/office.h"
#include "cluster/consensus/peers.h"
#include "cluster/consensus/planner.h"
#include "cluster/consensus/refill.h"
#include "cluster/consensus/refill_source.h"
#include "cluster/consensus/report.h"
#include "common/memory.h"
#include "common/quote.h"

#define TICK_US ADAPTER_HEARTBEAT_US
/* A leader that is merely slow gets more time than one whose node is known to be out of reach.
 * Elections that drag on get more too, since a slow disk may be the cause. */
#define PATIENT_ELECTION_US (500 * MILLISECOND_US)
#define HURRIED_ELECTION_US (150 * MILLISECOND_US)
#define HURRY_US (1500 * MILLISECOND_US)

uint64_t consensus_draw(struct consensus *consensus)
{
    consensus->draws++;
    return XXH3_64bits_withSeed(&consensus->draws, sizeof(consensus->draws),
                                consensus->options.entropy) |
           1;
}

struct consensus *consensus_new(const struct consensus_options *options, struct buffer *error)
{
    struct consensus *consensus = NEW(struct consensus);
    struct wal *wal = &consensus->wal;
    consensus->options = *options;
    office_end(consensus);
    int result = wal_open(wal, &options->disk);
    if (result == -EBADMSG)
        buffer_printf(error, "its log is damaged. If the other copies are sound, empty the folder, "
                             "and it is refilled from them");
    else if (result == -EPROTO)
        buffer_printf(error, "its log was written by a newer release of fanbus");
    else if (result < 0)
        buffer_printf(error, "cannot read its log: %s", strerror(-result));
    else if (wal->id != 0 && strcmp(wal->name, options->name) != 0)
        buffer_printf(error,
                      "it is the copy of %s. Give this node that node-name, or an empty folder",
                      quote(slice_of(wal->name)).text);
    else {
        apply_order(consensus, MACHINE_REWIND, 0, NULL, NULL);
        return consensus;
    }
    consensus_free(consensus);
    return NULL;
}

void consensus_free(struct consensus *consensus)
{
    if (!consensus)
        return;
    /* The machine may have gone already, so it is told nothing. */
    consensus->office.is_serving = consensus->refill.is_active = false;
    lifecycle_stop(consensus);
    refill_abandon(consensus);
    peers_replace(consensus, &(struct roster){0});
    free(consensus->peers);
    wal_close(&consensus->wal);
    free(consensus);
}

void consensus_set_roster(struct consensus *consensus, const struct roster *roster)
{
    peers_replace(consensus, roster);
    consensus->is_agreed = roster->is_agreed;
    consensus->may_found = roster->may_found;
}

void consensus_leave(struct consensus *consensus)
{
    consensus->is_leaving = true;
}

static void set_time(struct consensus *consensus, uint64_t now_us)
{
    consensus->now_us = now_us;
    if (consensus->adapter)
        adapter_set_time(consensus->adapter, now_us);
}

/* A follower that cannot take entries answers as if there had been none. */
static bool can_take(struct consensus *consensus, struct slice entries)
{
    struct wal *wal = &consensus->wal;
    bool is_full = !wal_reserve(wal, ADAPTER_MAX_ENTRIES_IN_FLIGHT, entries.size);
    if (wal->error != 0)
        return false;
    if (is_full && !consensus->is_full)
        log_error(consensus->options.log, "this copy of the store falls behind: its disk is full");
    consensus->is_full = is_full;
    return !is_full &&
           (consensus->untaken_size < window_size(consensus) ||
            wal_size_from(wal, consensus->next_to_apply) < consensus->options.max_log_size);
}

static void on_raft_message(struct consensus *consensus, struct consensus_message *message)
{
    struct adapter *adapter = consensus->adapter;
    bool is_append = message->type == CONSENSUS_APPEND;
    /* No later leader can have replaced those entries, so the folder is from an earlier time. */
    if (is_append && message->term >= consensus->wal.term &&
        message->match > wal_last(&consensus->wal)) {
        lifecycle_rejoin(consensus);
        return;
    }
    if (is_append && !can_take(consensus, message->data))
        message->data = SLICE("");
    adapter_receive(adapter, message);
    office_check(consensus);
    if (adapter_needs_refill(adapter, message))
        refill_start(consensus, message->group);
    if (!is_append || message->term != consensus->wal.term)
        return;
    const struct configuration *latest = adapter_configuration(adapter);
    consensus->keep_from = message->keep_from;
    consensus->has_caught_up |= configuration_has_voter(latest, consensus->wal.id) &&
                                latest->index <= message->number &&
                                adapter_committed(adapter) >= message->number;
}

void consensus_on_message(struct consensus *consensus, uint64_t peer_number, struct slice bytes,
                          uint64_t now_us)
{
    struct peer *peer = peers_find(consensus, peer_number);
    struct consensus_message message;
    set_time(consensus, now_us);
    if (!peer || consensus->retry_us != 0 || consensus->wal.error != 0 ||
        !consensus_message_decode(&message, bytes) || message.to != consensus->wal.id ||
        message.from != peer->is.copy.id || message.group != own_group(consensus) ||
        message.group == 0)
        return;
    peers_on_message(consensus, peer, &message);
    if (message.type == CONSENSUS_RECORDS || message.type == CONSENSUS_CHANGES)
        refill_on_message(consensus, &message);
    else if (!consensus->adapter)
        return;
    else if (message.type == CONSENSUS_PULL_RECORDS || message.type == CONSENSUS_PULL_CHANGES)
        source_on_request(consensus, peer, &message);
    else
        on_raft_message(consensus, &message);
}

void consensus_from_machine(struct consensus *consensus, struct machine_event event,
                            uint64_t now_us)
{
    set_time(consensus, now_us);
    if (event.type == MACHINE_OPENED)
        lifecycle_on_opened(consensus, event);
    else if (!is_machine_ready(consensus))
        return;
    else if (event.type == MACHINE_PROPOSAL)
        office_on_proposal(consensus, event.number, event.data);
    else if (event.type == MACHINE_STORED)
        log_position_decode(&consensus->stored, event.position->bytes);
    else if (event.type == MACHINE_TAKEN)
        consensus->untaken_size -= MIN(event.number, consensus->untaken_size);
    else if (event.type == MACHINE_RECORDS)
        source_on_records(consensus, event);
    else if (event.type == MACHINE_FAILED)
        lifecycle_fail(consensus);
}

static void choose_election_timeout(struct consensus *consensus)
{
    uint64_t leader = adapter_leader(consensus->adapter);
    bool is_led = leader == consensus->wal.id || peers_find_copy(consensus, leader);
    if (is_led)
        consensus->led_us = consensus->now_us;
    adapter_set_election_timeout(consensus->adapter,
                                 is_led || consensus->now_us > consensus->led_us + HURRY_US
                                     ? PATIENT_ELECTION_US
                                     : HURRIED_ELECTION_US);
}

/* For a copy of which nothing is known, that is all of the log. */
static uint64_t find_oldest_needed(const struct consensus *consensus)
{
    const struct configuration *configuration = adapter_configuration(consensus->adapter);
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < configuration->count; i++) {
        const struct peer *peer = peers_find_copy(consensus, configuration->copies[i].id);
        uint64_t pulled = peer && peer->pull.next > 0 ? peer->pull.next - 1 : 0;
        uint64_t needed =
            MAX(adapter_match(consensus->adapter, configuration->copies[i].id), pulled);
        if (needed == 0 || needed + 1 >= consensus->wal.first)
            oldest = MIN(oldest, needed);
    }
    return oldest;
}

static void compact(struct consensus *consensus)
{
    struct wal *wal = &consensus->wal;
    if (consensus->office.term != 0)
        consensus->keep_from = find_oldest_needed(consensus);
    uint64_t first = consensus->is_full ? UINT64_MAX : MAX(consensus->keep_from, wal->first);
    while (first <= consensus->stored.index &&
           wal_size_from(wal, first) > consensus->options.max_log_size)
        first++;
    adapter_compact(consensus->adapter, &consensus->stored, first);
}

/* A follower's machine is woken only at a tick, or for much. */
static void apply(struct consensus *consensus, bool is_tick)
{
    if (!is_machine_ready(consensus) || consensus->wal.error != 0)
        return;
    if (is_tick || consensus->office.term != 0 ||
        wal_size_from(&consensus->wal, consensus->next_to_apply) > window_size(consensus) / 4)
        apply_committed(consensus);
    office_confirm(consensus);
    source_advance(consensus);
}

static void run_raft(struct consensus *consensus, bool is_tick)
{
    choose_election_timeout(consensus);
    adapter_tick(consensus->adapter);
    office_check(consensus);
    apply(consensus, is_tick);
    office_submit(consensus);
    consensus->has_caught_up |= consensus->office.is_serving;
    if (is_tick && office_is_between_proposals(consensus))
        planner_reconfigure(consensus);
    adapter_sync(consensus->adapter);
    apply(consensus, false);
    if (is_tick && consensus->wal.error == 0)
        compact(consensus);
    /* With no leader no entry comes that would show it, and a copy that is full refills no other.
     */
    if (is_tick && consensus->is_full && consensus->leader == 0)
        consensus->is_full = !wal_reserve(&consensus->wal, ADAPTER_MAX_ENTRIES_IN_FLIGHT, 0);
}

uint64_t consensus_advance(struct consensus *consensus, uint64_t now_us)
{
    set_time(consensus, now_us);
    bool is_tick = now_us >= consensus->tick_us;
    if (is_tick)
        consensus->tick_us = now_us + TICK_US;
    if (consensus->adapter && consensus->wal.error == 0)
        run_raft(consensus, is_tick);
    lifecycle_advance(consensus);
    report_status(consensus);
    uint64_t next_us = peers_send_held(consensus);
    next_us = MIN(next_us, consensus->tick_us);
    return consensus->adapter ? MIN(next_us, adapter_deadline_us(consensus->adapter)) : next_us;
}

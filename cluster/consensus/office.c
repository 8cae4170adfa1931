#include "cluster/consensus/office.h"

#include <errno.h>

#include "cluster/consensus/apply.h"
#include "cluster/consensus/peers.h"

/* Copies may answer and yet take no entries, because they are full or need a refill. That needs
 * committed records, so the machine must not stay ahead, and its clients must hear of the outage.
 */
#define STALL_US SECOND_US

void office_end(struct consensus *consensus)
{
    struct office *office = &consensus->office;
    for (size_t i = 0; i < office->proposals.count; i++)
        blob_unref(((struct proposal *)ring_at(&office->proposals, i))->changes);
    ring_fini(&office->proposals);
    if (office->is_serving)
        apply_order(consensus, MACHINE_REWIND, 0, NULL, NULL);
    *office = (struct office){.proposals = RING_OF(struct proposal)};
}

void office_check(struct consensus *consensus)
{
    bool is_leader = adapter_leader(consensus->adapter) == consensus->wal.id;
    uint64_t term = is_leader ? consensus->wal.term : 0;
    bool is_stalled = consensus->office.proposals.count > 0 &&
                      consensus->now_us > consensus->office.advanced_us + STALL_US;
    if (term == consensus->office.term && !is_stalled)
        return;
    office_end(consensus);
    consensus->office.term = term;
    consensus->is_full = false;
}

void office_on_proposal(struct consensus *consensus, uint64_t number, struct blob *changes)
{
    struct office *office = &consensus->office;
    if (office->proposals.count == 0)
        office->advanced_us = consensus->now_us;
    office->last_proposal = number;
    *(struct proposal *)ring_push(&office->proposals) =
        (struct proposal){.number = number, .changes = changes ? blob_ref(changes) : NULL};
}

bool office_is_between_proposals(const struct consensus *consensus)
{
    return consensus->office.is_serving && consensus->office.submitted_size == 0;
}

static void take_office(struct consensus *consensus)
{
    struct office *office = &consensus->office;
    if (consensus->applied.index < wal_last(&consensus->wal))
        return;
    office->is_serving = true;
    office->confirmed_index = consensus->applied.index;
    apply_order(consensus, MACHINE_LEAD, office->term, NULL, NULL);
}

/* Returns false if the entry must wait. */
static bool submit_entry(struct consensus *consensus, struct proposal *proposal)
{
    struct office *office = &consensus->office;
    struct wal *wal = &consensus->wal;
    struct slice rest = proposal->changes->bytes;
    slice_take(&rest, office->submitted_size);
    struct slice data = slice_take(&rest, MIN(rest.size, wal_max_entry_size(wal)));
    if (wal_last(wal) >= adapter_committed(consensus->adapter) + ADAPTER_MAX_ENTRIES_IN_FLIGHT)
        return false;
    if (!wal_reserve(wal, 1, data.size))
        wal_fail(wal, -ENOSPC);
    if (wal->error != 0 ||
        !adapter_submit(consensus->adapter, rest.size > 0 ? ENTRY_PART : ENTRY_CHANGES, data))
        return false;
    office->submitted_size = rest.size > 0 ? office->submitted_size + data.size : 0;
    if (rest.size == 0) {
        blob_unref(proposal->changes);
        proposal->changes = NULL;
    }
    return true;
}

static void send_probe(struct consensus *consensus)
{
    consensus->probe++;
    for (size_t i = 0; i < consensus->peer_count; i++)
        if (configuration_has_voter(adapter_configuration(consensus->adapter),
                                    consensus->peers[i].is.copy.id))
            peers_send(consensus, &consensus->peers[i],
                       &(struct consensus_message){.type = CONSENSUS_PING}, 0);
}

/* What has only read has no entry whose commit would prove that this copy still led. */
static void submit_proposals(struct consensus *consensus)
{
    struct office *office = &consensus->office;
    bool needs_probe = false;
    peers_choose_majority(consensus);
    for (struct proposal *next; (next = ring_at(&office->proposals, office->submitted_count));) {
        bool has_only_read = !next->changes;
        while (next->changes && submit_entry(consensus, next))
            ;
        if (next->changes)
            break;
        needs_probe |= has_only_read;
        next->probe = has_only_read ? consensus->probe + 1 : 0;
        next->index = wal_last(&consensus->wal);
        office->submitted_count++;
    }
    if (needs_probe)
        send_probe(consensus);
}

/* Returns whether a voter is fit to take over, at once or in a moment. */
static bool hand_over(struct consensus *consensus)
{
    const struct configuration *configuration = adapter_configuration(consensus->adapter);
    uint64_t last = wal_last(&consensus->wal);
    bool has_heir = false;
    for (size_t i = 0; i < consensus->peer_count; i++) {
        const struct roster_entry *heir = &consensus->peers[i].is;
        uint64_t match = adapter_match(consensus->adapter, heir->copy.id);
        if (!configuration_has_voter(configuration, heir->copy.id) || heir->copy.is_leaving ||
            heir->copy.state != COPY_FOLLOWING || !peers_is_live(consensus, heir->copy.id) ||
            !names_has(consensus->options.names, heir->name) ||
            match + ADAPTER_MAX_ENTRIES_IN_FLIGHT < last)
            continue;
        has_heir = true;
        /* The library would tell one that is behind to stand, which then refuses. */
        if (match == last)
            adapter_transfer(consensus->adapter, heir->copy.id);
    }
    return has_heir;
}

static bool should_hand_over(const struct consensus *consensus)
{
    return consensus->is_leaving ||
           (consensus->is_agreed && !names_has(consensus->options.names, consensus->options.name));
}

void office_submit(struct consensus *consensus)
{
    struct office *office = &consensus->office;
    /* The barrier voids any parts that an earlier leader has left without their end. It also
     * replaces what an heir has beyond our log, with which that would refuse to stand. */
    if (office->term != 0 && !office->has_barrier)
        office->has_barrier = adapter_submit(consensus->adapter, ENTRY_BARRIER, SLICE(""));
    if (!office->has_barrier || (should_hand_over(consensus) && hand_over(consensus)))
        return;
    if (office->is_serving)
        submit_proposals(consensus);
    else if (is_machine_ready(consensus))
        take_office(consensus);
}

void office_confirm(struct consensus *consensus)
{
    struct office *office = &consensus->office;
    uint64_t before = office->confirmed_proposal;
    if (office->committed != adapter_committed(consensus->adapter))
        office->advanced_us = consensus->now_us;
    office->committed = adapter_committed(consensus->adapter);
    for (; office->submitted_count > 0; office->submitted_count--) {
        const struct proposal *oldest = ring_at(&office->proposals, 0);
        if (oldest->index > consensus->applied.index ||
            (oldest->probe != 0 && !peers_have_answered(consensus, oldest->probe)))
            break;
        office->confirmed_proposal = oldest->number;
        office->advanced_us = consensus->now_us;
        ring_pop(&office->proposals);
    }
    if (office->is_serving && consensus->wal.error == 0 &&
        (office->confirmed_proposal != before ||
         office->confirmed_index != consensus->applied.index)) {
        office->confirmed_index = consensus->applied.index;
        apply_order(consensus, MACHINE_CONFIRM, office->confirmed_proposal, NULL,
                    &consensus->applied);
    }
}

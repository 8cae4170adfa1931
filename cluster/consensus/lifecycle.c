#include "cluster/consensus/lifecycle.h"

#include <inttypes.h>

#include "cluster/consensus/apply.h"
#include "cluster/consensus/office.h"
#include "cluster/consensus/peers.h"
#include "cluster/consensus/planner.h"
#include "cluster/consensus/refill.h"
#include "cluster/consensus/refill_source.h"

#define RETRY_US (5 * SECOND_US)

void lifecycle_stop(struct consensus *consensus)
{
    office_end(consensus);
    adapter_free(consensus->adapter);
    consensus->adapter = NULL;
    consensus->has_caught_up = false;
}

void lifecycle_fail(struct consensus *consensus)
{
    lifecycle_stop(consensus);
    refill_abandon(consensus);
    if (consensus->retry_us == 0)
        consensus->retry_us = consensus->now_us + RETRY_US;
}

void lifecycle_rejoin(struct consensus *consensus)
{
    log_warning(consensus->options.log,
                "the store's log has gone back in time, so this copy joins anew");
    lifecycle_stop(consensus);
    refill_abandon(consensus);
    wal_renew(&consensus->wal, consensus_draw(consensus), consensus->options.name);
    apply_order(consensus, MACHINE_REWIND, 0, NULL, NULL);
}

/* Whether the log is not that of the records. A copy that lacks either may have promised what it no
 * longer has, so it must never vote under the same id again. */
static bool are_parted(const struct consensus *consensus)
{
    const struct wal *wal = &consensus->wal;
    return wal->id == 0 || (wal->group != 0 && (wal->group != consensus->stored.group ||
                                                wal->first > consensus->stored.index + 1));
}

static void fit_log(struct consensus *consensus)
{
    struct wal *wal = &consensus->wal;
    const struct log_position *stored = &consensus->stored;
    if (are_parted(consensus)) {
        if (wal->id != 0 || stored->group != 0)
            log_warning(
                consensus->options.log,
                "the store's log and records do not belong together, so this copy joins anew");
        wal_renew(wal, consensus_draw(consensus), consensus->options.name);
    }
    if (stored->group == 0)
        return;
    bool follows = wal->group != 0 && (wal->first == stored->index + 1 ||
                                       wal_term_at(wal, stored->index) == stored->term);
    if (!wal_reserve(wal, 1, 0))
        wal_compact(wal, follows ? stored->index + 1 : MIN(stored->index, wal_last(wal)));
    if (wal->term < stored->term)
        wal_set_term(wal, stored->term, 0);
    if (!follows)
        wal_reset(wal, stored->group, stored->index);
    wal_sync(wal);
}

static void send_for_raft(void *context, struct consensus_message *message, size_t count)
{
    struct peer *peer = peers_find_copy(context, message->to);
    if (peer)
        peers_send(context, peer, message, count);
}

static void start(struct consensus *consensus)
{
    fit_log(consensus);
    if (consensus->stored.group == 0 || consensus->wal.error != 0)
        return;
    consensus->led_us = consensus->now_us;
    consensus->keep_from = 0;
    consensus->adapter = adapter_new(&(struct adapter_options){
        .wal = &consensus->wal,
        .snapshot = &consensus->stored,
        .seed = (unsigned)consensus_draw(consensus),
        .now_us = consensus->now_us,
        .context = consensus,
        .send = send_for_raft,
    });
}

void lifecycle_on_opened(struct consensus *consensus, struct machine_event opened)
{
    if (--consensus->awaited_count > 0)
        return;
    consensus->contents = (enum machine_contents)opened.number;
    if (consensus->contents == MACHINE_IS_UNUSABLE) {
        lifecycle_fail(consensus);
        return;
    }
    log_position_decode(&consensus->stored, opened.position ? opened.position->bytes : SLICE(""));
    consensus->applied = consensus->stored;
    consensus->next_to_apply = consensus->applied.index + 1;
    consensus->untaken_size = 0;
    source_on_rewind(consensus);
    if (!consensus->adapter && consensus->retry_us == 0)
        start(consensus);
}

/* The term comes first: a leader of an earlier one may have other entries than the refill. */
static void install(struct consensus *consensus)
{
    struct refill *refill = &consensus->refill;
    struct wal *wal = &consensus->wal;
    if (consensus->adapter && refill->target.index <= adapter_committed(consensus->adapter)) {
        refill_abandon(consensus);
        return;
    }
    lifecycle_stop(consensus);
    if (refill->source_term > wal->term)
        wal_set_term(wal, refill->source_term, 0);
    if (wal_sync(wal) < 0)
        return;
    log_info(consensus->options.log, "fetched the store, in %" PRIu64 " MiB",
             refill->fetched_size / MIB);
    apply_order(consensus, MACHINE_INSTALL, 0, NULL, &refill->target);
    refill->is_active = false;
    refill_abandon(consensus);
}

static void find_group(struct consensus *consensus)
{
    const struct peer *source = refill_find_source(consensus);
    if (source && consensus->contents == MACHINE_IS_EMPTY)
        refill_start(consensus, source->is.copy.group);
    else
        planner_found(consensus);
}

static void retry(struct consensus *consensus)
{
    consensus->retry_us = 0;
    wal_close(&consensus->wal);
    if (wal_open(&consensus->wal, &consensus->options.disk) == 0)
        apply_order(consensus, MACHINE_REWIND, 0, NULL, NULL);
}

void lifecycle_advance(struct consensus *consensus)
{
    if (consensus->retry_us != 0 && consensus->now_us >= consensus->retry_us)
        retry(consensus);
    int error = consensus->wal.error;
    if (error != 0 && consensus->retry_us == 0) {
        log_error(consensus->options.log,
                  "this copy of the store has stopped, since its log failed: %s", strerror(-error));
        lifecycle_fail(consensus);
    }
    if (!is_machine_ready(consensus))
        return;
    if (consensus->stored.group == 0 && !consensus->refill.is_active)
        find_group(consensus);
    if (consensus->office.term != 0)
        refill_abandon(consensus);
    if (consensus->refill.is_active && refill_advance(consensus))
        install(consensus);
}

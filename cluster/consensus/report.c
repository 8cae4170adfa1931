#include "cluster/consensus/report.h"

#include <inttypes.h>

#include "common/quote.h"

#define LAGS_PERIOD_US SECOND_US

static enum copy_state state_of(const struct consensus *consensus)
{
    if (consensus->retry_us != 0 || consensus->is_full)
        return COPY_FAILED;
    if (consensus->refill.is_active)
        return COPY_REFILLING;
    if (consensus->adapter)
        return consensus->office.term != 0 ? COPY_LEADING : COPY_FOLLOWING;
    if (!is_machine_ready(consensus))
        return consensus->status.state == COPY_REFILLING ? COPY_REFILLING : COPY_STARTING;
    return consensus->contents == MACHINE_IS_EMPTY ? COPY_EMPTY : COPY_LONE;
}

static void measure_lags(struct consensus *consensus)
{
    struct copy_status *status = &consensus->status;
    uint64_t last = consensus->office.term != 0 ? consensus->applied.index : 0;
    for (size_t i = 0; i < status->configuration.count; i++) {
        uint64_t id = status->configuration.copies[i].id;
        status->lags[i] = last > 0 ? last - MIN(last, adapter_match(consensus->adapter, id)) : 0;
    }
    consensus->lags_us = consensus->now_us;
}

static void log_leader(struct consensus *consensus)
{
    uint64_t leader = consensus->adapter ? adapter_leader(consensus->adapter) : 0;
    if (leader == consensus->leader)
        return;
    consensus->leader = leader;
    const struct copy *copy =
        leader ? configuration_find(adapter_configuration(consensus->adapter), leader) : NULL;
    if (copy)
        log_info(consensus->options.log, "%s leads the store, in term %" PRIu64,
                 quote(slice_of(copy->name)).text, consensus->wal.term);
}

void report_status(struct consensus *consensus)
{
    struct copy_status *status = &consensus->status;
    enum copy_state state = state_of(consensus);
    log_leader(consensus);
    if (consensus->now_us < consensus->lags_us + LAGS_PERIOD_US && status->state == state &&
        status->configuration.index == consensus->applied.configuration.index &&
        status->id == consensus->wal.id && status->is_leaving == consensus->is_leaving &&
        status->has_caught_up == consensus->has_caught_up)
        return;
    status->state = state;
    status->id = consensus->wal.id;
    status->group = consensus->stored.group;
    status->is_leaving = consensus->is_leaving;
    status->has_caught_up = consensus->has_caught_up;
    status->configuration = consensus->applied.configuration;
    measure_lags(consensus);
    consensus->options.on_status(consensus->options.context, status);
}

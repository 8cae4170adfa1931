#include "cluster/consensus/refill.h"

#include "cluster/consensus/apply.h"
#include "cluster/consensus/peers.h"

#define RETRY_US (500 * MILLISECOND_US)
/* The group may have ended with its founder, and another cannot be founded meanwhile. Or the source
 * has restarted, and cannot learn how far it had committed until this copy makes a majority. */
#define PATIENCE_US (10 * SECOND_US)

struct peer *refill_find_source(const struct consensus *consensus)
{
    uint64_t group = own_group(consensus);
    struct peer *source = NULL;
    for (size_t i = 0; i < consensus->peer_count; i++) {
        const struct copy_status *copy = &consensus->peers[i].is.copy;
        if ((group == 0 || copy->group == group) &&
            configuration_find(&copy->configuration, consensus->wal.id) &&
            (copy->state == COPY_LEADING || copy->state == COPY_FOLLOWING) &&
            (!source || copy->state > source->is.copy.state ||
             (copy->state == source->is.copy.state &&
              consensus->peers[i].heard_us > source->heard_us)))
            source = &consensus->peers[i];
    }
    return source;
}

void refill_start(struct consensus *consensus, uint64_t group)
{
    struct refill *refill = &consensus->refill;
    if (refill->is_active)
        return;
    log_info(consensus->options.log, "fetching the store from another copy");
    /* At random, since an answer to an earlier process may still come. */
    *refill = (struct refill){.is_active = true,
                              .group = group,
                              .answered_us = consensus->now_us,
                              .number = consensus_draw(consensus),
                              .cursor = blob_copy(SLICE(""))};
}

void refill_abandon(struct consensus *consensus)
{
    if (consensus->refill.is_active)
        apply_order(consensus, MACHINE_DISCARD, 0, NULL, NULL);
    blob_unref(consensus->refill.cursor);
    consensus->refill = (struct refill){0};
}

static bool needs_entries(const struct refill *refill)
{
    return refill->next != 0 && refill->next <= refill->target.index;
}

bool refill_advance(struct consensus *consensus)
{
    struct refill *refill = &consensus->refill;
    if (!refill->cursor && !needs_entries(refill))
        return true;
    struct peer *source = refill_find_source(consensus);
    if (consensus->untaken_size >= window_size(consensus)) {
        refill->answered_us = consensus->now_us;
        return false;
    }
    if (consensus->now_us > refill->answered_us + PATIENCE_US) {
        refill_abandon(consensus);
        return false;
    }
    if (!source || (refill->asked_us != 0 && consensus->now_us < refill->asked_us + RETRY_US))
        return false;
    struct consensus_message request = {.type = CONSENSUS_PULL_CHANGES,
                                        .index = refill->next,
                                        .log_term = refill->target.index,
                                        .number = refill->number};
    if (!needs_entries(refill)) {
        request.type = CONSENSUS_PULL_RECORDS;
        request.data = refill->cursor->bytes;
    }
    refill->asked_us = consensus->now_us;
    peers_send(consensus, source, &request, 0);
    return false;
}

/* Returns the changes. */
static struct slice take_records(struct refill *refill, struct slice data, bool *is_sound)
{
    struct decoder in = {.rest = data};
    *is_sound = log_position_decode(&refill->target, decode_bytes(&in));
    struct slice cursor = decode_bytes(&in);
    blob_unref(refill->cursor);
    refill->cursor = cursor.size > 0 ? blob_copy(cursor) : NULL;
    *is_sound &= !in.failed;
    return in.rest;
}

void refill_on_message(struct consensus *consensus, const struct consensus_message *message)
{
    struct refill *refill = &consensus->refill;
    if (!refill->is_active || message->number != refill->number)
        return;
    bool is_sound = true;
    struct slice changes = message->type == CONSENSUS_RECORDS
                               ? take_records(refill, message->data, &is_sound)
                               : message->data;
    if (!is_sound || message->index == 0) {
        log_warning(consensus->options.log,
                    "fetching the store starts again, since the other copy has moved on too far");
        refill_abandon(consensus);
        return;
    }
    struct buffer copy = {0};
    buffer_append(&copy, changes);
    apply_order(consensus, MACHINE_REFILL, 0, &copy, NULL);
    refill->next = message->index;
    refill->source_term = MAX(refill->source_term, message->current_term);
    refill->fetched_size += changes.size;
    refill->answered_us = consensus->now_us;
    refill->number++;
    refill->asked_us = 0;
}

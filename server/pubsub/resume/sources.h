/* The sources whose batches one worker has run, and how far. */
#pragma once

#include "server/pubsub/resume/position.h"

struct source {
    struct stamp last;
    uint64_t heard_us;
    uint64_t missed; /* the last of its batches that was passed over, or zero */
    bool has_hole;   /* that was not just from before we first heard it */
};

/* Zeroed at first, but for `horizon_us`. */
struct sources {
    /* A source that has been silent for this long no longer matters to any subscriber. It stays in
     * positions for as long again, so that members need not forget it at the same moment. */
    uint64_t horizon_us;
    struct source *each; /* by id */
    size_t count;
    size_t capacity;
    struct position *position; /* NULL until it is asked for after a batch */
};

/* Whether batches were passed over that come after its batch `sequence`. Someone who has none of
 * the source is owed none from before we first heard it, or else the cluster reports the loss. */
static inline bool source_has_missed_after(const struct source *source, uint64_t sequence)
{
    return sequence < source->missed && (sequence > 0 || source->has_hole);
}

/* Likewise for a replay that ends at `replayed`. Of a source that some holder had, as `known`
 * tells, all is owed that the replay lacks. */
bool source_leaves_gap(const struct source *source, const struct position *replayed,
                       const struct position *known);

void sources_fini(struct sources *sources);

/* Notes a batch. Returns its source if that is new or has skipped some, and otherwise NULL. */
const struct source *sources_note(struct sources *sources, struct stamp stamp, uint64_t now_us);

/* NULL if it is not known, or beyond the horizon. */
const struct source *sources_find_recent(const struct sources *sources, uint64_t id,
                                         uint64_t now_us);

/* Where the worker is. Returns a new reference. */
struct position *sources_position(struct sources *sources);

/* Whether `position` is as far as `other` for each source that is recent here. */
bool sources_agree_covered(const struct sources *sources, const struct position *position,
                           const struct position *other, uint64_t now_us);

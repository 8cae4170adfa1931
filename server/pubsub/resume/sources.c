#include "server/pubsub/resume/sources.h"

#include "common/memory.h"

bool source_leaves_gap(const struct source *source, const struct position *replayed,
                       const struct position *known)
{
    uint64_t sequence = position_get(replayed, source->last.source);
    return position_get(known, source->last.source) > 0 ? sequence < source->missed
                                                        : source_has_missed_after(source, sequence);
}

void sources_fini(struct sources *sources)
{
    free(sources->each);
    position_unref(sources->position);
}

/* Where it is, or would go. */
static size_t find_index(const struct sources *sources, uint64_t id)
{
    size_t low = 0;
    for (size_t high = sources->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (sources->each[middle].last.source < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const struct sources *sources, size_t index, uint64_t id)
{
    return index < sources->count && sources->each[index].last.source == id;
}

static void forget_silent(struct sources *sources, uint64_t now_us)
{
    size_t kept = 0;
    for (size_t i = 0; i < sources->count; i++)
        if (sources->each[i].heard_us + 2 * sources->horizon_us > now_us)
            sources->each[kept++] = sources->each[i];
    sources->count = kept;
}

COLD static const struct source *add(struct sources *sources, struct stamp stamp, uint64_t now_us)
{
    forget_silent(sources, now_us);
    size_t index = find_index(sources, stamp.source);
    sources->each =
        memory_grow(sources->each, &sources->capacity, sources->count + 1, sizeof(struct source));
    struct source *source = &sources->each[index];
    memmove(source + 1, source, (sources->count++ - index) * sizeof(*source));
    *source = (struct source){stamp, now_us, stamp.sequence - 1, false};
    return source;
}

const struct source *sources_note(struct sources *sources, struct stamp stamp, uint64_t now_us)
{
    if (sources->position)
        position_set(&sources->position, NULL);
    size_t index = find_index(sources, stamp.source);
    if (!is_at(sources, index, stamp.source))
        return add(sources, stamp, now_us);

    struct source *source = &sources->each[index];
    bool has_skipped = stamp.sequence > source->last.sequence + 1;
    source->last = stamp;
    source->heard_us = now_us;
    if (!has_skipped)
        return NULL;
    source->missed = stamp.sequence - 1;
    source->has_hole = true;
    return source;
}

const struct source *sources_find_recent(const struct sources *sources, uint64_t id,
                                         uint64_t now_us)
{
    size_t index = find_index(sources, id);
    return is_at(sources, index, id) && sources->each[index].heard_us + sources->horizon_us > now_us
               ? &sources->each[index]
               : NULL;
}

struct position *sources_position(struct sources *sources)
{
    if (!sources->position) {
        sources->position = position_new(sources->count);
        for (size_t i = 0; i < sources->count; i++)
            sources->position->stamps[i] = sources->each[i].last;
    }
    return position_ref(sources->position);
}

bool sources_agree_covered(const struct sources *sources, const struct position *position,
                           const struct position *other, uint64_t now_us)
{
    for (size_t i = 0; i < position_count(other); i++)
        if (!position_covers(position, other->stamps[i]) &&
            sources_find_recent(sources, other->stamps[i].source, now_us))
            return false;
    return true;
}

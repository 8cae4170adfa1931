#include "server/pubsub/resume/position.h"

#include "common/memory.h"

struct position *position_new(size_t count)
{
    struct position *position = memory_new(sizeof(*position) + count * sizeof(struct stamp));
    position->references = 1;
    position->count = count;
    return position;
}

struct position *position_ref(struct position *position)
{
    if (position)
        position->references++;
    return position;
}

void position_unref(struct position *position)
{
    if (position && --position->references == 0)
        free(position);
}

void position_set(struct position **field, struct position *position)
{
    position_unref(*field);
    *field = position;
}

uint64_t position_get(const struct position *position, uint64_t source)
{
    for (size_t low = 0, high = position_count(position); low < high;) {
        size_t middle = (low + high) / 2;
        const struct stamp *stamp = &position->stamps[middle];
        if (stamp->source == source)
            return stamp->sequence;
        if (stamp->source < source)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

static bool covers_all(const struct position *position, const struct position *other)
{
    for (size_t i = 0; position != other && i < position_count(other); i++)
        if (!position_covers(position, other->stamps[i]))
            return false;
    return true;
}

bool position_equal(const struct position *a, const struct position *b)
{
    return a == b || (a && b && a->count == b->count &&
                      memcmp(a->stamps, b->stamps, a->count * sizeof(struct stamp)) == 0);
}

struct position *position_max(struct position *a, struct position *b)
{
    if (covers_all(a, b))
        return position_ref(a ? a : b);
    if (covers_all(b, a))
        return position_ref(b);

    struct position *max = position_new(a->count + b->count);
    max->count = 0;
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        bool is_a_next =
            j == b->count || (i < a->count && a->stamps[i].source <= b->stamps[j].source);
        struct stamp next = is_a_next ? a->stamps[i++] : b->stamps[j++];
        if (j < b->count && b->stamps[j].source == next.source) {
            next.sequence = MAX(next.sequence, b->stamps[j].sequence);
            j++;
        }
        max->stamps[max->count++] = next;
    }
    return max;
}

struct position *position_min(struct position *a, struct position *b)
{
    if (covers_all(b, a))
        return position_ref(a);
    if (covers_all(a, b))
        return position_ref(b);

    struct position *min = position_new(a->count);
    min->count = 0;
    for (size_t i = 0; i < a->count; i++) {
        uint64_t other = position_get(b, a->stamps[i].source);
        if (other > 0)
            min->stamps[min->count++] =
                (struct stamp){a->stamps[i].source, MIN(a->stamps[i].sequence, other)};
    }
    return min;
}

void position_raise(struct position **field, struct stamp stamp)
{
    if (position_covers(*field, stamp))
        return;
    for (size_t i = 0; *field && (*field)->references == 1 && i < (*field)->count; i++) {
        if ((*field)->stamps[i].source == stamp.source) {
            (*field)->stamps[i] = stamp;
            return;
        }
    }
    struct position *single = position_new(1);
    single->stamps[0] = stamp;
    position_set(field, position_max(*field, single));
    position_unref(single);
}

void position_encode(const struct position *position, struct buffer *out)
{
    size_t begin = encode_begin(out);
    for (size_t i = 0; i < position_count(position); i++)
        stamp_append(out, position->stamps[i]);
    encode_end(out, begin);
}

struct position *position_decode(struct slice encoded)
{
    struct decoder in = {.rest = encoded};
    struct position *position = position_new(encoded.size / STAMP_SIZE);
    for (size_t i = 0; i < position->count; i++) {
        position->stamps[i] = stamp_decode(&in);
        if (i > 0 && position->stamps[i].source <= position->stamps[i - 1].source)
            position->count = i;
    }
    return position;
}

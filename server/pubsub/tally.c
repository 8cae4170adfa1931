#include "server/pubsub/tally.h"

void tally_fini(struct tally *tally)
{
    buffer_fini(&tally->counts);
    buffer_fini(&tally->names);
}

static bool has_room(struct tally *tally, size_t size)
{
    tally->has_overflowed |= tally->names.size + size > TALLY_MAX_NAMES_SIZE;
    return !tally->has_overflowed;
}

bool tally_push_name(struct tally *tally, struct slice name)
{
    if (!has_room(tally, name.size))
        return false;
    encode_u32(&tally->names, (uint32_t)tally_size(tally));
    encode_bytes(&tally->names, name);
    return true;
}

bool tally_next_name(struct slice *names, size_t index, struct slice *name)
{
    struct decoder in = {.rest = *names};
    bool is_found = false;
    while (in.rest.size > 0 && !is_found) {
        is_found = decode_u32(&in) == index;
        *name = decode_bytes(&in);
    }
    *names = in.rest;
    return is_found && !in.failed;
}

void tally_add_counts(struct tally *tally, const struct tally *other, size_t first, size_t size)
{
    size_t end = MIN(first + size, MIN(tally_size(tally), tally_size(other)));
    uint32_t *sums = tally_counts(tally);
    const uint32_t *counts = tally_counts(other);
    for (size_t i = first; i < end; i++)
        sums[i] += counts[i];
}

static void add_names(struct tally *tally, struct slice names, bool has_overflowed)
{
    tally->has_overflowed |= has_overflowed;
    if (has_room(tally, names.size))
        buffer_append(&tally->names, names);
}

void tally_add_names(struct tally *tally, const struct tally *other)
{
    add_names(tally, buffer_slice(&other->names), other->has_overflowed);
}

/* Counts go as runs of equal values, which is what a stream of publishes mostly gives. */
void tally_encode(const struct tally *tally, struct buffer *out)
{
    encode_u8(out, tally->has_overflowed);
    encode_bytes(out, buffer_slice(&tally->names));
    const uint32_t *counts = tally_counts(tally);
    for (size_t start = 0, end = 0; start < tally_size(tally); start = end) {
        while (end < tally_size(tally) && end - start < UINT8_MAX && counts[end] == counts[start])
            end++;
        encode_u8(out, (uint8_t)(end - start));
        encode_u32(out, counts[start]);
    }
}

void tally_add_encoded(struct tally *tally, struct slice encoded, size_t size)
{
    if (tally->counts.size == 0)
        memset(buffer_extend(&tally->counts, size * sizeof(uint32_t)), 0, size * sizeof(uint32_t));
    struct decoder in = {.rest = encoded};
    bool has_overflowed = decode_u8(&in);
    add_names(tally, decode_bytes(&in), has_overflowed);

    uint32_t *sums = tally_counts(tally);
    for (size_t i = 0; in.rest.size > 0;) {
        size_t end = i + decode_u8(&in);
        uint32_t count = decode_u32(&in);
        for (; i < MIN(end, size); i++)
            sums[i] += count;
    }
}

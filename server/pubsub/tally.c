#include "server/pubsub/tally.h"

/* Names are gathered, merged with those of others, indexed and replied with. */
#define NAME_COPIES 4

static void free_names(struct tally *tally)
{
    buffer_fini(&tally->names);
    reservation_release(&tally->room);
}

void tally_fini(struct tally *tally)
{
    buffer_fini(&tally->counts);
    free_names(tally);
}

static bool has_room(struct tally *tally, size_t size)
{
    size += tally->names.size;
    if (!tally->failure && size > TALLY_MAX_NAMES_SIZE)
        tally->failure = TALLY_TOO_LARGE;
    if (!tally->failure && !reservation_cover(&tally->room, size, NAME_COPIES))
        tally->failure = TALLY_OUT_OF_MEMORY;
    if (tally->failure)
        free_names(tally);
    return !tally->failure;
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

static void add_names(struct tally *tally, struct slice names, enum tally_failure failure)
{
    if (!tally->failure)
        tally->failure = failure;
    if (has_room(tally, names.size))
        buffer_append(&tally->names, names);
}

void tally_take_names(struct tally *tally, struct tally *other)
{
    reservation_release(&other->room);
    add_names(tally, buffer_slice(&other->names), other->failure);
    free_names(other);
}

/* Counts go as runs of equal values, which is what a stream of publishes mostly gives. */
void tally_encode(const struct tally *tally, struct buffer *out)
{
    encode_u8(out, (uint8_t)tally->failure);
    encode_bytes(out, buffer_slice(&tally->names));
    size_t begin = encode_begin(out);
    const uint32_t *counts = tally_counts(tally);
    for (size_t start = 0, end = 0; start < tally_size(tally); start = end) {
        while (end < tally_size(tally) && end - start < UINT8_MAX && counts[end] == counts[start])
            end++;
        encode_u8(out, (uint8_t)(end - start));
        encode_u32(out, counts[start]);
    }
    encode_end(out, begin);
}

void tally_add_encoded(struct tally *tally, struct slice encoded, size_t size)
{
    if (tally->counts.size == 0)
        memset(buffer_extend(&tally->counts, size * sizeof(uint32_t)), 0, size * sizeof(uint32_t));
    struct decoder in = {.rest = encoded};
    enum tally_failure failure = decode_u8(&in);
    add_names(tally, decode_bytes(&in), failure);
    in.rest = decode_bytes(&in);

    uint32_t *sums = tally_counts(tally);
    for (size_t i = 0; in.rest.size > 0;) {
        size_t end = i + decode_u8(&in);
        uint32_t count = decode_u32(&in);
        for (; i < MIN(end, size); i++)
            sums[i] += count;
    }
}

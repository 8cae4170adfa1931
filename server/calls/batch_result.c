#include "server/calls/batch_result.h"

/* Names are gathered, merged with those of others, indexed and replied with. */
#define NAME_COPIES 4

static void free_names(struct batch_result *result)
{
    buffer_fini(&result->names);
    reservation_release(&result->room);
}

void batch_result_fini(struct batch_result *result)
{
    buffer_fini(&result->counts);
    free_names(result);
}

static bool has_room(struct batch_result *result, size_t size)
{
    size += result->names.size;
    if (!result->failure && size > BATCH_RESULT_MAX_NAMES_SIZE)
        result->failure = LISTING_TOO_LARGE;
    if (!result->failure && !reservation_cover(&result->room, size, NAME_COPIES))
        result->failure = LISTING_OUT_OF_MEMORY;
    if (result->failure)
        free_names(result);
    return !result->failure;
}

bool batch_result_may_list(struct batch_result *result)
{
    if (!result->failure && result->searched >= BATCH_RESULT_MAX_SEARCHED)
        result->failure = LISTING_TOO_COSTLY;
    return !result->failure;
}

bool batch_result_push_name(struct batch_result *result, struct slice name)
{
    if (!has_room(result, name.size))
        return false;
    encode_u32(&result->names, (uint32_t)batch_result_size(result));
    encode_bytes(&result->names, name);
    return true;
}

static bool take_name(struct slice *names, size_t *index, struct slice *name)
{
    struct decoder in = {.rest = *names};
    *index = decode_u32(&in);
    *name = decode_bytes(&in);
    *names = in.rest;
    return !in.failed;
}

bool batch_result_next_name(struct slice *names, size_t index, struct slice *name)
{
    for (size_t found; take_name(names, &found, name);)
        if (found == index)
            return true;
    return false;
}

bool batch_result_next_of_all(struct slice *names, struct slice *name)
{
    size_t index;
    return take_name(names, &index, name);
}

void batch_result_add_counts(struct batch_result *result, const struct batch_result *other,
                             size_t first, size_t size)
{
    size_t end = MIN(first + size, MIN(batch_result_size(result), batch_result_size(other)));
    uint32_t *sums = batch_result_counts(result);
    const uint32_t *counts = batch_result_counts(other);
    for (size_t i = first; i < end; i++)
        sums[i] += counts[i];
}

void batch_result_add_at(struct batch_result *result, const struct batch_result *other,
                         const uint32_t *indexes)
{
    uint32_t *sums = batch_result_counts(result);
    const uint32_t *counts = batch_result_counts(other);
    for (size_t i = 0; i < batch_result_size(other); i++)
        sums[indexes[i]] += counts[i];
}

static void push_zeros(struct batch_result *result, size_t size)
{
    memset(buffer_extend(&result->counts, size * sizeof(uint32_t)), 0, size * sizeof(uint32_t));
}

void batch_result_spread(struct batch_result *result, const uint32_t *indexes, size_t size)
{
    struct batch_result dense = {.counts = result->counts};
    result->counts = (struct buffer){0};
    push_zeros(result, size);
    batch_result_add_at(result, &dense, indexes);
    buffer_fini(&dense.counts);
}

static void add_names(struct batch_result *result, struct slice names, enum listing_failure failure)
{
    if (!result->failure)
        result->failure = failure;
    if (has_room(result, names.size))
        buffer_append(&result->names, names);
}

void batch_result_take_names(struct batch_result *result, struct batch_result *other)
{
    reservation_release(&other->room);
    add_names(result, buffer_slice(&other->names), other->failure);
    free_names(other);
}

/* Counts go as runs of equal values, which is what a stream of publishes mostly gives. */
void batch_result_encode(const struct batch_result *result, struct buffer *out)
{
    encode_u8(out, (uint8_t)result->failure);
    encode_bytes(out, buffer_slice(&result->names));
    size_t begin = encode_begin(out);
    const uint32_t *counts = batch_result_counts(result);
    for (size_t start = 0, end = 0; start < batch_result_size(result); start = end) {
        while (end < batch_result_size(result) && end - start < UINT8_MAX &&
               counts[end] == counts[start])
            end++;
        encode_u8(out, (uint8_t)(end - start));
        encode_u32(out, counts[start]);
    }
    encode_end(out, begin);
}

void batch_result_add_encoded(struct batch_result *result, struct slice encoded, size_t size)
{
    if (result->counts.size == 0)
        push_zeros(result, size);
    struct decoder in = {.rest = encoded};
    enum listing_failure failure = decode_u8(&in);
    add_names(result, decode_bytes(&in), failure);
    in.rest = decode_bytes(&in);

    uint32_t *sums = batch_result_counts(result);
    for (size_t i = 0; in.rest.size > 0;) {
        size_t end = i + decode_u8(&in);
        uint32_t count = decode_u32(&in);
        for (; i < MIN(end, size); i++)
            sums[i] += count;
    }
}

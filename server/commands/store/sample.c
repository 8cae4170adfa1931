#include "server/commands/store/sample.h"

#include <stdlib.h>

/* Each is found on its own. */
#define MAX_SAMPLE_SIZE 1000000

static bool is_nested(const struct listing *listing)
{
    return listing->has_pairs && listing->has_values && listing->call->reply.protocol == RESP3;
}

void listing_begin(const struct listing *listing, uint64_t count)
{
    bool is_doubled = listing->has_names && listing->has_values && !is_nested(listing);
    reply_array(listing->call->reply, is_doubled ? 2 * count : count);
}

bool listing_add_name(const struct listing *listing, struct slice name)
{
    if (is_nested(listing))
        reply_array(listing->call->reply, 2);
    return !listing->has_names || call_reply_bulk(listing->call, name);
}

static bool check_size(const struct store_call *call, uint64_t count)
{
    if (count > MAX_SAMPLE_SIZE) {
        call->reply.out->size = call->reply_start;
        reply_error(call->reply, "ERR at most %d elements can be drawn at once", MAX_SAMPLE_SIZE);
    }
    return count <= MAX_SAMPLE_SIZE;
}

static bool add_if_new(struct map *ranks, uint64_t rank)
{
    for (struct map_slot *slot = map_first(ranks, hash_number(rank)); slot;
         slot = map_next(ranks, slot))
        if (slot->value.number == rank)
            return false;
    map_add(ranks, hash_number(rank), (union map_value){.number = rank});
    return true;
}

/* By Floyd's method, which draws once for each. */
bool sample_distinct(struct listing *listing, struct key *key, uint64_t count, span_writer *write)
{
    uint64_t length = key->record.length;
    if (count == length) {
        write(listing, key, SPAN_ALL);
        return true;
    }
    if (!check_size(listing->call, count))
        return false;
    struct map drawn = {0};
    for (uint64_t last = length - count; last < length && !listing->call->shortage; last++) {
        uint64_t rank = keyspace_random(key->keyspace, last + 1);
        if (!add_if_new(&drawn, rank))
            add_if_new(&drawn, rank = last);
        write(listing, key, (struct span){rank, 1, false});
    }
    map_fini(&drawn);
    return true;
}

static void sample_with_repeats(struct listing *listing, struct key *key, uint64_t count,
                                span_writer *write)
{
    for (; count > 0 && !listing->call->shortage; count--)
        write(listing, key,
              (struct span){keyspace_random(key->keyspace, key->record.length), 1, false});
}

static bool parse_sample(const struct store_call *call, const char *option, int64_t *count)
{
    if (call->count > 3 && !option)
        return call_fail_syntax(call);
    if (call->count > 2 && !call_signed_count(call, 2, count))
        return false;
    if (call->count > 4 || (call->count == 4 && !call_has_word(call, 3, option)))
        return call_fail_syntax(call);
    return call->count < 4 || llabs(*count) <= INT64_MAX / 2 ||
           call_fail(call, "value is out of range");
}

void sample_command(struct store_call *call, enum key_type type, const char *option,
                    span_writer *write)
{
    struct listing listing = {call, true, call->count == 4, true};
    int64_t count = 0;
    struct key *key = parse_sample(call, option, &count) ? call_key_as(call, 1, type) : NULL;
    if (!key)
        return;
    if (call->count == 2 && !key_exists(key)) {
        reply_null(call->reply);
    } else if (call->count == 2) {
        sample_with_repeats(&listing, key, 1, write);
    } else if (count >= 0 || !key_exists(key)) {
        listing_begin(&listing, MIN((uint64_t)count, key->record.length));
        sample_distinct(&listing, key, MIN((uint64_t)count, key->record.length), write);
    } else if (check_size(call, (uint64_t)-count)) {
        listing_begin(&listing, (uint64_t)-count);
        sample_with_repeats(&listing, key, (uint64_t)-count, write);
    }
}

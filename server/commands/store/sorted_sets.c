#include "server/commands/store/sorted_sets.h"

#include <math.h>

#include "server/commands/store/scan.h"
#include "server/resp/number.h"
#include "server/store/types/zset.h"

/* In the order of their words. */
enum add_flag {
    ADD_NX = 1 << 0,
    ADD_XX = 1 << 1,
    ADD_GT = 1 << 2,
    ADD_LT = 1 << 3,
    ADD_CH = 1 << 4,
    ADD_INCR = 1 << 5,
};

enum outcome {
    OUTCOME_SKIPPED,
    OUTCOME_NOT_A_NUMBER,
    OUTCOME_SAME,
    OUTCOME_CHANGED,
    OUTCOME_ADDED,
};

static bool write_member(void *context, struct slice member, double score)
{
    const struct listing *listing = context;
    if (!listing_add_name(listing, member))
        return false;
    if (listing->has_values)
        reply_double(listing->call->reply, score);
    return true;
}

void zset_write_span(struct listing *listing, struct key *key, struct span span)
{
    zset_visit(key, span, write_member, listing);
}

/* Gives the index of the first score. */
static bool parse_add(const struct store_call *call, unsigned *flags, size_t *first)
{
    static const char *const words[] = {"nx", "xx", "gt", "lt", "ch", "incr", NULL};
    double score;
    for (unsigned flag; (flag = call_flag(call, *first, words)) != 0; ++*first)
        *flags |= flag;
    size_t left = call->count - *first;
    if (left == 0 || left % 2 == 1)
        return call_fail_syntax(call);
    if (*flags & ADD_NX && *flags & ADD_XX)
        return call_fail(call, "XX and NX options at the same time are not compatible");
    if (__builtin_popcount(*flags & (ADD_NX | ADD_GT | ADD_LT)) > 1)
        return call_fail(call, "GT, LT, and/or NX options at the same time are not compatible");
    if (*flags & ADD_INCR && left > 2)
        return call_fail(call, "INCR option supports a single increment-element pair");
    for (size_t i = *first; i < call->count; i += 2)
        if (!call_double(call, i, &score))
            return false;
    return true;
}

static enum outcome add(struct key *key, unsigned flags, struct slice member, double *score)
{
    double old = 0;
    bool exists = zset_score(key, member, &old);
    if (flags & (exists ? ADD_NX : ADD_XX))
        return OUTCOME_SKIPPED;
    if (exists && flags & ADD_INCR && isnan(*score += old))
        return OUTCOME_NOT_A_NUMBER;
    if (exists && ((flags & ADD_GT && *score <= old) || (flags & ADD_LT && *score >= old)))
        return OUTCOME_SKIPPED;
    if (exists && *score == old)
        return OUTCOME_SAME;
    zset_put(key, member, exists ? &old : NULL, *score);
    return exists ? OUTCOME_CHANGED : OUTCOME_ADDED;
}

/* The variant is the flags that the command stands for. */
static void zadd_command(struct store_call *call)
{
    unsigned flags = call_variant(call);
    size_t first = 2;
    if (!parse_add(call, &flags, &first))
        return;
    struct key *key = call_key_to_edit(call, 1, TYPE_ZSET, call->count - first);
    enum outcome outcome = OUTCOME_SKIPPED;
    uint64_t count = 0;
    double score = 0;
    if (!key)
        return;
    for (size_t i = first; i < call->count && call_double(call, i, &score); i += 2) {
        outcome = add(key, flags, call->arguments[i + 1], &score);
        count += outcome >= (flags & ADD_CH ? OUTCOME_CHANGED : OUTCOME_ADDED);
    }
    if (!(flags & ADD_INCR))
        call_reply_count(call, count);
    else if (outcome == OUTCOME_NOT_A_NUMBER)
        call_fail(call, "resulting score is not a number (NaN)");
    else if (outcome == OUTCOME_SKIPPED)
        reply_null(call->reply);
    else
        reply_double(call->reply, score);
}

static void zrem_command(struct store_call *call)
{
    struct key *key = call_key_to_edit(call, 1, TYPE_ZSET, 2 * (call->count - 2));
    uint64_t count = 0;
    if (!key)
        return;
    for (size_t i = 2; i < call->count && key_exists(key); i++)
        count += zset_remove(key, call->arguments[i]);
    call_reply_count(call, count);
}

/* The variant is whether it replies with an array. */
static void zscore_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_ZSET);
    double score;
    if (key && call_variant(call))
        reply_array(call->reply, call->count - 2);
    for (size_t i = 2; key && i < call->count; i++) {
        if (zset_score(key, call->arguments[i], &score))
            reply_double(call->reply, score);
        else
            reply_null(call->reply);
    }
}

/* Here and below, the variant is whether it starts from the highest score. */
static void zrank_command(struct store_call *call)
{
    bool has_score = call->count == 4;
    struct key *key = NULL;
    double score;
    if (call->count > 4)
        call_fail_arity(call);
    else if (has_score && !call_has_word(call, 3, "withscore"))
        call_fail_syntax(call);
    else
        key = call_key_as(call, 1, TYPE_ZSET);
    if (!key)
        return;
    if (!zset_score(key, call->arguments[2], &score)) {
        (has_score ? reply_null_array : reply_null)(call->reply);
        return;
    }
    uint64_t rank = zset_rank(key, score, call->arguments[2]);
    if (has_score)
        reply_array(call->reply, 2);
    call_reply_count(call, call_variant(call) ? key->record.length - 1 - rank : rank);
    if (has_score)
        reply_double(call->reply, score);
}

static void pop(struct listing *listing, struct key *key, uint64_t count)
{
    bool is_reversed = call_variant(listing->call);
    struct span span = {is_reversed ? key->record.length - count : 0, count, is_reversed};
    zset_write_span(listing, key, span);
    if (!listing->call->shortage)
        zset_remove_span(key, span);
}

static void zpop_command(struct store_call *call)
{
    struct listing listing = {call, true, true, call->count == 3};
    int64_t wanted = 1;
    if (!call_optional_count(call, &wanted))
        return;
    struct key *key = call_key_as(call, 1, TYPE_ZSET);
    if (!key)
        return;
    uint64_t count = MIN((uint64_t)wanted, key->record.length);
    listing_begin(&listing, count);
    pop(&listing, key, count);
}

static void bzpop_command(struct store_call *call)
{
    if (!call_check_timeout(call, call->count - 1))
        return;
    struct key *key = call_first_or_block(call, 1, call->count - 2, TYPE_ZSET, true);
    if (!key)
        return;
    reply_array(call->reply, 3);
    reply_bulk(call->reply, key->name.bytes);
    pop(&(struct listing){call, true, true, false}, key, 1);
}

static void bzpop_undo(struct store_call *call)
{
    struct slice reply = call->arguments[call->count - 1], member, text;
    struct key *key = call_take_key(call, &reply, TYPE_ZSET);
    double score;
    if (key && reply_take_string(&reply, &member) && reply_take_string(&reply, &text) &&
        number_parse(text, &score))
        add(key, ADD_NX, member, &score);
}

static void zrandmember_command(struct store_call *call)
{
    sample_command(call, TYPE_ZSET, "withscores", zset_write_span);
}

static bool on_scanned(void *scan, struct slice member, double score)
{
    return scan_add(scan, member, number_format(score, &(struct double_text){0}));
}

static void zscan_command(struct store_call *call)
{
    struct scan scan;
    struct key *key = scan_begin_on_key(&scan, call, TYPE_ZSET);
    if (!key)
        return;
    if (scan.cursor == 0 && key->record.length <= scan.count)
        zset_visit(key, SPAN_ALL, on_scanned, &scan);
    else
        scan.cursor = zset_scan(key, scan.cursor, scan.count, on_scanned, &scan);
    scan_end(&scan, scan.cursor);
}

// clang-format off
const struct command sorted_sets_commands[] = {
    {"zadd", -4, STORE(zadd_command, STORE_GROWS),
     ON_KEY("sorted-set", "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]",
            "Adds members, or changes their scores.")},
    {"zincrby", 4, STORE_AS(zadd_command, STORE_GROWS, ADD_INCR),
     ON_KEY("sorted-set", "key increment member", "Adds to a member's score.")},
    {"zrem", -3, STORE(zrem_command, STORE_DRAINS),
     ON_KEY("sorted-set", "key member...", "Removes members.")},
    {"zcard", 2, STORE_AS(length_command, STORE_READS, TYPE_ZSET),
     ON_KEY("sorted-set", "key", "Counts the members.")},
    {"zscore", 3, STORE_AS(zscore_command, STORE_READS, false),
     ON_KEY("sorted-set", "key member", "Gives a member's score.")},
    {"zmscore", -3, STORE_AS(zscore_command, STORE_READS, true),
     ON_KEY("sorted-set", "key member...", "Gives several scores.")},
    {"zrank", -3, STORE_AS(zrank_command, STORE_READS, false),
     ON_KEY("sorted-set", "key member [WITHSCORE]", "Counts the members before one.")},
    {"zrevrank", -3, STORE_AS(zrank_command, STORE_READS, true),
     ON_KEY("sorted-set", "key member [WITHSCORE]", "Counts the members after one.")},
    {"zpopmin", -2, STORE_AS(zpop_command, STORE_DRAINS, false),
     ON_KEY("sorted-set", "key [count]", "Takes the members with the lowest scores.")},
    {"zpopmax", -2, STORE_AS(zpop_command, STORE_DRAINS, true),
     ON_KEY("sorted-set", "key [count]", "Takes the members with the highest scores.")},
    {"bzpopmin", -3, STORE_POP(bzpop_command, false, bzpop_undo, timeout_is_last),
     ON_KEYS(1, -2, "sorted-set", "key... timeout", "Waits for a member, and takes the lowest.")},
    {"bzpopmax", -3, STORE_POP(bzpop_command, true, bzpop_undo, timeout_is_last),
     ON_KEYS(1, -2, "sorted-set", "key... timeout", "Waits for a member, and takes the highest.")},
    {"zrandmember", -2, STORE(zrandmember_command, STORE_READS),
     ON_KEY("sorted-set", "key [count] [WITHSCORES]", "Gives members at random.")},
    {"zscan", -3, STORE(zscan_command, STORE_READS),
     ON_KEY("sorted-set", "key cursor [MATCH pattern] [COUNT count]",
            "Gives the members, a few at a time.")},
    {0},
};
// clang-format on

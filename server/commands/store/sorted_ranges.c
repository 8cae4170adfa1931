/* The commands on ranges of a sorted set. Each range becomes a span of ranks. */
#include "server/commands/store/sorted_sets.h"
#include "server/resp/number.h"
#include "server/store/types/zset.h"

/* The variant of each handler. */
enum range_flag {
    BY_SCORE = 1 << 0,
    BY_LEX = 1 << 1,
    REVERSED = 1 << 2,
    /* ZRANGE's own, which takes the others from its options. */
    BY_OPTIONS = 1 << 3,
};

struct bound {
    int64_t index;
    double score;
    struct slice member;
    int infinity; /* of a member: -1 or 1 for - or + */
    bool is_exclusive;
};

struct range {
    unsigned flags;
    struct bound low;
    struct bound high;
    bool has_scores;
    int64_t offset;
    int64_t limit; /* negative for none */
};

static bool parse_bound(const struct store_call *call, size_t index, unsigned flags,
                        struct bound *bound)
{
    struct slice text = call->arguments[index];
    int start = text.size > 0 ? (unsigned char)text.data[0] : 0;
    bound->is_exclusive = start == '(';
    if (!(flags & (BY_SCORE | BY_LEX)))
        return call_integer(call, index, &bound->index);
    slice_take(&text, flags & BY_LEX ? text.size > 0 : bound->is_exclusive);
    if (flags & BY_SCORE)
        return number_parse_bound(text, &bound->score) ||
               call_fail(call, "min or max is not a float");
    bound->member = text;
    bound->infinity = text.size > 0 ? 0 : (start == '+') - (start == '-');
    return bound->infinity != 0 || start == '(' || start == '[' ||
           call_fail(call, "min or max not valid string range item");
}

/* Returns the key, or NULL if it has replied. */
static struct key *parse_range(const struct store_call *call, struct range *range)
{
    bool is_high_first = range->flags & REVERSED && range->flags & (BY_SCORE | BY_LEX);
    return parse_bound(call, 2, range->flags, is_high_first ? &range->high : &range->low) &&
                   parse_bound(call, 3, range->flags, is_high_first ? &range->low : &range->high)
               ? call_key_as(call, 1, TYPE_ZSET)
               : NULL;
}

static bool note_score(void *noted, struct slice member UNUSED, double score)
{
    *(double *)noted = score;
    return false;
}

/* As in Redis, a range of members means something only if all have one score. */
static uint64_t rank_of(struct key *key, unsigned flags, struct bound bound, bool is_high)
{
    bool is_after = bound.is_exclusive != is_high;
    if (flags & BY_SCORE)
        return is_after ? zset_rank_after_score(key, bound.score)
                        : zset_rank(key, bound.score, SLICE(""));
    if (bound.infinity != 0)
        return bound.infinity < 0 ? 0 : key->record.length;
    zset_visit(key, (struct span){is_high ? key->record.length - 1 : 0, 1, false}, note_score,
               &bound.score);
    return (is_after ? zset_rank_after : zset_rank)(key, bound.score, bound.member);
}

static struct span span_of(struct key *key, const struct range *range)
{
    struct span span = {0};
    bool is_reversed = range->flags & REVERSED;
    if (!(range->flags & (BY_SCORE | BY_LEX))) {
        span = span_between(range->low.index, range->high.index, key->record.length);
        span.first = is_reversed ? key->record.length - span.first - span.count : span.first;
    } else if (key_exists(key) && range->offset >= 0) {
        uint64_t first = rank_of(key, range->flags, range->low, false);
        uint64_t end = MAX(first, rank_of(key, range->flags, range->high, true));
        uint64_t skipped = MIN((uint64_t)range->offset, end - first);
        span.count =
            MIN(end - first - skipped, range->limit < 0 ? UINT64_MAX : (uint64_t)range->limit);
        span.first = is_reversed ? end - skipped - span.count : first + skipped;
    }
    span.is_reversed = is_reversed;
    return span;
}

static bool parse_option(const struct store_call *call, size_t *index, struct range *range)
{
    static const char *const words[] = {"byscore", "bylex", "rev", NULL};
    if (call_has_word(call, *index, "withscores"))
        return range->has_scores = true;
    if (call_has_word(call, *index, "limit") && *index + 2 < call->count) {
        *index += 2;
        return call_integer(call, *index - 1, &range->offset) &&
               call_integer(call, *index, &range->limit);
    }
    unsigned flag = range->flags & BY_OPTIONS ? call_flag(call, *index, words) : 0;
    if (flag == 0 || range->flags & (flag == REVERSED ? REVERSED : BY_SCORE | BY_LEX))
        return call_fail_syntax(call);
    range->flags |= flag;
    return true;
}

static bool parse_options(const struct store_call *call, struct range *range)
{
    for (size_t i = 4; i < call->count; i++)
        if (!parse_option(call, &i, range))
            return false;
    if (range->limit != -1 && !(range->flags & (BY_SCORE | BY_LEX)))
        return call_fail(call, "syntax error, LIMIT is only supported in combination with either "
                               "BYSCORE or BYLEX");
    return !(range->has_scores && range->flags & BY_LEX) ||
           call_fail(call, "syntax error, WITHSCORES not supported in combination with BYLEX");
}

static void zrange_command(struct store_call *call)
{
    struct range range = {call_variant(call), .limit = -1};
    struct key *key = parse_options(call, &range) ? parse_range(call, &range) : NULL;
    if (!key)
        return;
    struct listing listing = {call, true, range.has_scores, true};
    struct span span = span_of(key, &range);
    listing_begin(&listing, span.count);
    zset_write_span(&listing, key, span);
}

static void zcount_command(struct store_call *call)
{
    struct range range = {call_variant(call), .limit = -1};
    struct key *key = parse_range(call, &range);
    if (key)
        call_reply_count(call, span_of(key, &range).count);
}

static void zremrange_command(struct store_call *call)
{
    struct range range = {call_variant(call), .limit = -1};
    struct key *key = parse_range(call, &range);
    if (!key)
        return;
    struct span span = span_of(key, &range);
    zset_remove_span(key, span);
    call_reply_count(call, span.count);
}

#define LIMIT " [LIMIT offset count]"

// clang-format off
const struct command sorted_ranges_commands[] = {
    {"zrange", -4, STORE_AS(zrange_command, STORE_READS, BY_OPTIONS),
     ON_KEY("sorted-set", "key start stop [BYSCORE|BYLEX] [REV]" LIMIT " [WITHSCORES]",
            "Gives a range of members.")},
    {"zrevrange", -4, STORE_AS(zrange_command, STORE_READS, REVERSED),
     ON_KEY("sorted-set", "key start stop [WITHSCORES]", "Is ZRANGE with REV.")},
    {"zrangebyscore", -4, STORE_AS(zrange_command, STORE_READS, BY_SCORE),
     ON_KEY("sorted-set", "key min max [WITHSCORES]" LIMIT, "Is ZRANGE with BYSCORE.")},
    {"zrevrangebyscore", -4, STORE_AS(zrange_command, STORE_READS, BY_SCORE | REVERSED),
     ON_KEY("sorted-set", "key max min [WITHSCORES]" LIMIT, "Is ZRANGE with BYSCORE and REV.")},
    {"zrangebylex", -4, STORE_AS(zrange_command, STORE_READS, BY_LEX),
     ON_KEY("sorted-set", "key min max" LIMIT, "Is ZRANGE with BYLEX.")},
    {"zrevrangebylex", -4, STORE_AS(zrange_command, STORE_READS, BY_LEX | REVERSED),
     ON_KEY("sorted-set", "key max min" LIMIT, "Is ZRANGE with BYLEX and REV.")},
    {"zcount", 4, STORE_AS(zcount_command, STORE_READS, BY_SCORE),
     ON_KEY("sorted-set", "key min max", "Counts the members between two scores.")},
    {"zlexcount", 4, STORE_AS(zcount_command, STORE_READS, BY_LEX),
     ON_KEY("sorted-set", "key min max", "Counts the members between two others.")},
    {"zremrangebyrank", 4, STORE(zremrange_command, 0),
     ON_KEY("sorted-set", "key start stop", "Removes the members between two ranks.")},
    {"zremrangebyscore", 4, STORE_AS(zremrange_command, 0, BY_SCORE),
     ON_KEY("sorted-set", "key min max", "Removes the members between two scores.")},
    {"zremrangebylex", 4, STORE_AS(zremrange_command, 0, BY_LEX),
     ON_KEY("sorted-set", "key min max", "Removes the members between two others.")},
    {0},
};
// clang-format on

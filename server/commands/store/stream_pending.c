/* The commands on the entries that a group has delivered, and that are not yet acknowledged. */
#include "server/commands/store/stream_groups.h"

/* XAUTOCLAIM looks at this many for each that it is asked for. */
#define ATTEMPTS_PER_CLAIM 10
#define NAME_LEEWAY 64

static int64_t idle_time(const struct store_call *call, const struct pending_entry *entry)
{
    return MAX(call->keyspace->now_ms - entry->delivered_ms, 0);
}

static void xack_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_STREAM);
    struct group group;
    struct stream_id id;
    uint64_t count = 0;
    bool has_group = key && group_find(key, call->arguments[2], &group);
    if (!key || (has_group && !stream_check_ids(call, 3)))
        return;
    for (size_t i = 3; has_group && i < call->count && stream_parse_id(call, i, &id); i++)
        count += pending_remove(&group, id);
    call_reply_count(call, count);
}

struct tally {
    struct store_call *call;
    size_t count;
};

static bool add_consumer(void *context, const struct consumer *consumer)
{
    struct tally *tally = context;
    uint64_t count = tree_count(consumer->pending);
    if (count > 0) {
        tally->count++;
        reply_array(tally->call->reply, 2);
        call_reply_bulk(tally->call, consumer->name);
        reply_decimal(tally->call->reply, count);
    }
    return !tally->call->shortage;
}

static void reply_with_summary(struct store_call *call, const struct group *group)
{
    uint64_t count = tree_count(group->pending);
    reply_array(call->reply, 4);
    call_reply_count(call, count);
    if (count == 0) {
        reply_null(call->reply);
        reply_null(call->reply);
        reply_null_array(call->reply);
        return;
    }
    stream_reply_id(call->reply, pending_id_at(group->pending, 0));
    stream_reply_id(call->reply, pending_id_at(group->pending, count - 1));
    struct tally tally = {call, 0};
    size_t start = call->reply.out->size;
    consumers_visit(group, add_consumer, &tally);
    reply_prepend(call->reply, start, reply_array, tally.count);
}

struct query {
    int64_t min_idle_ms;
    struct stream_id start;
    struct stream_id end;
    int64_t limit;
    const struct slice *consumer;
};

static bool parse_query(const struct store_call *call, struct query *query)
{
    size_t first = 3;
    if (call->count < 6 || call->count > 9)
        return call_fail_syntax(call);
    if (call_has_word(call, 3, "idle")) {
        if (!call_integer(call, 4, &query->min_idle_ms))
            return false;
        if (call->count < 8)
            return call_fail_syntax(call);
        first += 2;
    }
    query->consumer = first + 3 < call->count ? &call->arguments[first + 3] : NULL;
    return call_integer(call, first + 2, &query->limit) &&
           stream_parse_bound(call, first, false, &query->start) &&
           stream_parse_bound(call, first + 1, true, &query->end);
}

static void reply_with_entries(struct store_call *call, const struct group *group,
                               struct query query)
{
    struct consumer consumer = {.pending = group->pending};
    struct pending_entry entry;
    int64_t count = 0;
    bool has_more = !query.consumer || consumer_find(group, *query.consumer, &consumer);
    while (has_more && count < query.limit &&
           pending_seek(group, consumer.pending, query.start, &entry) &&
           !stream_id_less(query.end, entry.id) && call_has_room(call, entry.owner_size)) {
        query.start = entry.id;
        has_more = stream_id_increment(&query.start);
        if (idle_time(call, &entry) < query.min_idle_ms)
            continue;
        count++;
        reply_array(call->reply, 4);
        stream_reply_id(call->reply, entry.id);
        reply_bulk(call->reply, pending_owner(&entry));
        reply_integer(call->reply, idle_time(call, &entry));
        reply_integer(call->reply, entry.delivery_count);
    }
    reply_prepend(call->reply, call->reply_start, reply_array, (size_t)count);
}

static void xpending_command(struct store_call *call)
{
    struct query query = {0};
    struct group group;
    if ((call->count > 3 && !parse_query(call, &query)) || !group_find_for(call, 1, 2, "", &group))
        return;
    if (call->count == 3)
        reply_with_summary(call, &group);
    else
        reply_with_entries(call, &group, query);
}

struct claim {
    struct group group;
    struct consumer consumer;
    int64_t min_idle_ms;
    int64_t delivered_ms;
    int64_t delivery_count; /* negative to count on */
    bool is_forced;
    bool gives_only_ids;
    size_t count;
};

/* Returns false if the entry has been deleted, and is therefore no longer pending either. */
static bool try_claim(struct store_call *call, struct claim *claim, struct stream_id id)
{
    struct pending_entry entry;
    struct slice fields;
    bool is_pending = pending_find(&claim->group, id, &entry);
    if (!stream_get(claim->group.stream, id, &fields)) {
        pending_remove(&claim->group, id);
        return false;
    }
    if (is_pending ? idle_time(call, &entry) < claim->min_idle_ms : !claim->is_forced)
        return true;
    /* A longer name makes it larger. */
    bool grows = !is_pending || claim->consumer.name.size > entry.owner_size + NAME_LEEWAY;
    if (grows && !group_may_add(call, claim->group.pending, claim->consumer.name))
        return true;
    if (claim->gives_only_ids && call_has_room(call, sizeof(struct stream_id_text)))
        stream_reply_id(call->reply, id);
    else if (!stream_reply_entry(call, id, fields))
        return true;
    int64_t count = is_pending ? entry.delivery_count : 1;
    entry.id = id;
    entry.delivered_ms = claim->delivered_ms;
    entry.delivery_count = claim->delivery_count >= 0
                               ? claim->delivery_count
                               : count + (!claim->gives_only_ids && count < INT64_MAX);
    pending_put(&claim->group, &claim->consumer, &entry);
    claim->count++;
    return true;
}

static bool begin_claims(struct store_call *call, struct claim *claim)
{
    if (!call_may_rearrange(call) || !group_admit_consumer(call, &claim->group, 3))
        return false;
    claim->consumer = consumer_open(&claim->group, call->arguments[3]);
    return true;
}

static void end_claims(struct store_call *call, struct claim *claim)
{
    if (claim->count > 0) {
        call_accept_fewer(call);
        consumer_activate(&claim->group, &claim->consumer);
    }
    reply_prepend(call->reply, call->reply_start, reply_array, claim->count);
}

/* Moves `index` to its last argument. */
static bool parse_claim_option(const struct store_call *call, size_t *index, struct claim *claim,
                               struct stream_id *last_id)
{
    size_t at = *index;
    int64_t idle_ms;
    if (call_has_word(call, at, "force"))
        return claim->is_forced = true;
    if (call_has_word(call, at, "justid"))
        return claim->gives_only_ids = true;
    bool has_value = ++*index < call->count;
    if (has_value && call_has_word(call, at, "lastid"))
        return stream_parse_id(call, at + 1, last_id);
    if (has_value && call_has_word(call, at, "time"))
        return call_at_least(call, at + 1, INT64_MIN, &claim->delivered_ms,
                             "Invalid TIME option argument for XCLAIM");
    if (has_value && call_has_word(call, at, "retrycount"))
        return call_at_least(call, at + 1, INT64_MIN, &claim->delivery_count,
                             "Invalid RETRYCOUNT option argument for XCLAIM");
    if (!has_value || !call_has_word(call, at, "idle")) {
        reply_error(call->reply, "ERR Unrecognized XCLAIM option '%.*s'",
                    SHOWN(call->arguments[at]));
        return false;
    }
    if (!call_at_least(call, at + 1, INT64_MIN, &idle_ms,
                       "Invalid IDLE option argument for XCLAIM"))
        return false;
    claim->delivered_ms = call->keyspace->now_ms - MAX(idle_ms, 0);
    return true;
}

static void xclaim_command(struct store_call *call)
{
    int64_t now_ms = call->keyspace->now_ms;
    struct claim claim = {.delivered_ms = now_ms, .delivery_count = -1};
    struct stream_id id, last_id = STREAM_ID_MIN;
    size_t end = 5;
    if (!group_find_for(call, 1, 2, "", &claim.group) ||
        !call_at_least(call, 4, INT64_MIN, &claim.min_idle_ms,
                       "Invalid min-idle-time argument for XCLAIM"))
        return;
    while (end < call->count && stream_id_parse(call->arguments[end], 0, &id))
        end++;
    for (size_t i = end; i < call->count; i++)
        if (!parse_claim_option(call, &i, &claim, &last_id))
            return;
    if (claim.delivered_ms < 0 || claim.delivered_ms > now_ms)
        claim.delivered_ms = now_ms;
    if (!begin_claims(call, &claim))
        return;
    if (stream_id_less(claim.group.last_id, last_id)) {
        claim.group.last_id = last_id;
        group_save(&claim.group);
    }
    for (size_t i = 5; i < end && !call->shortage && stream_parse_id(call, i, &id); i++)
        try_claim(call, &claim, id);
    end_claims(call, &claim);
}

static bool parse_autoclaim(const struct store_call *call, struct claim *claim,
                            struct stream_id *start, int64_t *limit)
{
    if (!call_at_least(call, 4, INT64_MIN, &claim->min_idle_ms,
                       "Invalid min-idle-time argument for XAUTOCLAIM") ||
        !stream_parse_bound(call, 5, false, start))
        return false;
    for (size_t i = 6; i < call->count; i++) {
        if (call_has_word(call, i, "justid"))
            claim->gives_only_ids = true;
        else if (!call_has_word(call, i, "count") || ++i == call->count)
            return call_fail_syntax(call);
        else if (slice_to_integer(call->arguments[i], limit) < 0 || *limit < 1 ||
                 *limit > INT64_MAX / 16)
            return call_fail(call, "COUNT must be > 0");
    }
    return group_find_for(call, 1, 2, "", &claim->group);
}

static void xautoclaim_command(struct store_call *call)
{
    struct claim claim = {.delivered_ms = call->keyspace->now_ms, .delivery_count = -1};
    struct stream_id id;
    int64_t limit = 100;
    if (!parse_autoclaim(call, &claim, &id, &limit) || !begin_claims(call, &claim))
        return;
    struct buffer rest = {0};
    struct reply deleted = {&rest, RESP2};
    struct pending_entry entry;
    size_t deleted_count = 0;
    bool has_more = pending_seek(&claim.group, claim.group.pending, id, &entry);
    for (int64_t attempts = ATTEMPTS_PER_CLAIM * limit;
         has_more && attempts > 0 && claim.count + deleted_count < (uint64_t)limit; attempts--) {
        if (!try_claim(call, &claim, id = entry.id)) {
            stream_reply_id(deleted, id);
            deleted_count++;
        }
        if (call->shortage)
            break;
        has_more =
            stream_id_increment(&id) && pending_seek(&claim.group, claim.group.pending, id, &entry);
    }
    end_claims(call, &claim);
    reply_array(call->reply, deleted_count);
    buffer_append(call->reply.out, buffer_slice(&rest));

    size_t head_start = call->reply.out->size;
    reply_array(call->reply, 3);
    stream_reply_id(call->reply, has_more ? entry.id : STREAM_ID_MIN);
    reply_move_ahead(call->reply, call->reply_start, head_start);
    buffer_fini(&rest);
}

// clang-format off
const struct command stream_pending_commands[] = {
    {"xack", -4, STORE(xack_command, STORE_DRAINS),
     ON_KEY("stream", "key group id...", "Acknowledges entries.")},
    {"xpending", -3, STORE(xpending_command, STORE_READS),
     ON_KEY("stream", "key group [IDLE min-idle-time] [start end count] [consumer]",
            "Shows the entries that are not acknowledged.")},
    {"xclaim", -6, STORE(xclaim_command, STORE_DRAINS),
     ON_KEY("stream", "key group consumer min-idle-time id... [IDLE ms] [TIME unix-milliseconds] "
            "[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]", "Takes over pending entries.")},
    {"xautoclaim", -6, STORE(xautoclaim_command, STORE_DRAINS),
     ON_KEY("stream", "key group consumer min-idle-time start [COUNT count] [JUSTID]",
            "Takes over the entries that have been pending for too long.")},
    {0},
};
// clang-format on

#include "server/commands/store/streams.h"

#define INVALID_ID "Invalid stream ID specified as stream command argument"
/* Redis trims roughly by dropping whole nodes, which hold so many entries or bytes. By default it
 * drops no more than the last. */
#define ROUGH_STEP 100
#define ROUGH_STEP_SIZE (4 * KIB)
#define ROUGH_LIMIT 10000

bool stream_parse_id(const struct store_call *call, size_t index, struct stream_id *id)
{
    return stream_id_parse(call->arguments[index], 0, id) || call_fail(call, INVALID_ID);
}

static bool parse_or_extreme(const struct store_call *call, struct slice text, uint64_t sequence,
                             struct stream_id *id)
{
    bool is_least = slice_equal(text, SLICE("-"));
    *id = is_least ? STREAM_ID_MIN : STREAM_ID_MAX;
    return is_least || slice_equal(text, SLICE("+")) || stream_id_parse(text, sequence, id) ||
           call_fail(call, INVALID_ID);
}

bool stream_parse_any_id(const struct store_call *call, size_t index, struct stream_id *id)
{
    return parse_or_extreme(call, call->arguments[index], 0, id);
}

bool stream_parse_bound(const struct store_call *call, size_t index, bool is_end,
                        struct stream_id *id)
{
    struct slice text = call->arguments[index];
    uint64_t sequence = is_end ? UINT64_MAX : 0;
    if (text.size < 2 || text.data[0] != '(')
        return parse_or_extreme(call, text, sequence, id);
    slice_take(&text, 1);
    if (!stream_id_parse(text, sequence, id))
        return call_fail(call, INVALID_ID);
    return is_end ? stream_id_decrement(id) || call_fail(call, "invalid end ID for the interval")
                  : stream_id_increment(id) || call_fail(call, "invalid start ID for the interval");
}

bool stream_check_ids(const struct store_call *call, size_t first)
{
    struct stream_id id;
    while (first < call->count && stream_parse_id(call, first, &id))
        first++;
    return first == call->count;
}

void stream_reply_id(struct reply reply, struct stream_id id)
{
    struct stream_id_text text;
    reply_bulk(reply, stream_id_format(id, &text));
}

bool stream_reply_entry(void *context, struct stream_id id, struct slice fields)
{
    struct store_call *call = context;
    if (!call_has_room(call, fields.size))
        return false;
    reply_array(call->reply, 2);
    stream_reply_id(call->reply, id);
    buffer_append(call->reply.out, fields);
    return true;
}

void stream_reply_span(struct store_call *call, const struct key *key, struct span span)
{
    reply_array(call->reply, span.count);
    stream_visit(key, span, stream_reply_entry, call);
}

struct trimming {
    enum {
        TRIM_NOTHING,
        TRIM_TO_LENGTH,
        TRIM_TO_ID,
    } strategy;
    bool is_rough;
    int64_t max_length;
    struct stream_id min_id;
    bool has_limit;
    int64_t limit;
};

static bool is_trim_option(const struct store_call *call, size_t index)
{
    return index + 1 < call->count &&
           (call_has_word(call, index, "maxlen") || call_has_word(call, index, "minid") ||
            call_has_word(call, index, "limit"));
}

/* Moves `index` to its last argument. */
static bool parse_trim_option(const struct store_call *call, size_t *index,
                              struct trimming *trimming)
{
    if (call_has_word(call, *index, "limit"))
        return (trimming->has_limit = call_integer(call, ++*index, &trimming->limit)) &&
               (trimming->limit >= 0 || call_fail(call, "The LIMIT argument must be >= 0."));
    if (trimming->strategy != TRIM_NOTHING)
        return call_fail(call, "syntax error, MAXLEN and MINID options at the same time are not "
                               "compatible");
    trimming->strategy = call_has_word(call, (*index)++, "maxlen") ? TRIM_TO_LENGTH : TRIM_TO_ID;
    if (*index + 1 < call->count) {
        trimming->is_rough = call_has_word(call, *index, "~");
        *index += trimming->is_rough || call_has_word(call, *index, "=");
    }
    if (trimming->strategy == TRIM_TO_ID)
        return stream_parse_id(call, *index, &trimming->min_id);
    return call_integer(call, *index, &trimming->max_length) &&
           (trimming->max_length >= 0 || call_fail(call, "The MAXLEN argument must be >= 0."));
}

static bool check_trimming(const struct store_call *call, const struct trimming *trimming,
                           bool is_needed)
{
    if (trimming->limit != 0 && trimming->strategy == TRIM_NOTHING)
        return call_fail(call, "syntax error, LIMIT cannot be used without specifying a trimming "
                               "strategy");
    if (is_needed && trimming->strategy == TRIM_NOTHING)
        return call_fail(call, "syntax error, XTRIM must be called with a trimming strategy");
    return !trimming->has_limit || trimming->is_rough ||
           call_fail(call, "syntax error, LIMIT cannot be used without the special ~ option");
}

static bool note_size(void *noted, struct stream_id id UNUSED, struct slice fields)
{
    *(size_t *)noted = fields.size;
    return false;
}

static uint64_t rough_step(const struct key *key)
{
    size_t size = 1;
    stream_visit(key, (struct span){0, 1, false}, note_size, &size);
    return MIN(MAX(ROUGH_STEP_SIZE / MAX(size, 1), 1), ROUGH_STEP);
}

static uint64_t trim(struct key *key, const struct trimming *trimming)
{
    uint64_t length = key->record.length, count = 0;
    if (trimming->strategy == TRIM_TO_ID)
        count = stream_rank(key, trimming->min_id);
    else if (trimming->strategy == TRIM_TO_LENGTH)
        count = length - MIN(length, (uint64_t)trimming->max_length);
    if (trimming->is_rough) {
        uint64_t limit = trimming->has_limit ? (uint64_t)trimming->limit : ROUGH_LIMIT;
        count = limit > 0 ? MIN(count, limit) : count;
        count -= count > 0 && count < length ? count % rough_step(key) : 0;
    }
    stream_trim(key, count);
    return count;
}

struct addition {
    struct trimming trimming;
    bool needs_stream;
    size_t id_index;
    bool has_ms;
    bool has_sequence;
    struct stream_id id;
};

static bool parse_new_id(const struct store_call *call, struct addition *addition)
{
    struct slice text = call->arguments[addition->id_index];
    addition->has_ms = !slice_equal(text, SLICE("*"));
    addition->has_sequence =
        addition->has_ms && (text.size < 2 || memcmp(text.data + text.size - 2, "-*", 2) != 0);
    if (addition->has_sequence)
        return stream_parse_id(call, addition->id_index, &addition->id);
    return !addition->has_ms ||
           slice_to_unsigned((struct slice){text.data, text.size - 2}, &addition->id.ms) == 0 ||
           call_fail(call, INVALID_ID);
}

static bool parse_addition(const struct store_call *call, struct addition *addition)
{
    size_t i = 2;
    for (; is_trim_option(call, i) || call_has_word(call, i, "nomkstream"); i++) {
        if (call_has_word(call, i, "nomkstream"))
            addition->needs_stream = true;
        else if (!parse_trim_option(call, &i, &addition->trimming))
            return false;
    }
    addition->id_index = i;
    if ((i < call->count && !parse_new_id(call, addition)) ||
        !check_trimming(call, &addition->trimming, false))
        return false;
    if (call->count < i + 3 || (call->count - i) % 2 == 0)
        return call_fail_arity(call);
    return !addition->has_sequence || !stream_id_equal(addition->id, STREAM_ID_MIN) ||
           call_fail(call, "The ID specified in XADD must be greater than 0-0");
}

static bool choose_id(const struct store_call *call, struct stream_id last,
                      struct addition *addition)
{
    struct stream_id next = last, *id = &addition->id;
    if (!stream_id_increment(&next))
        return call_fail(call, "The stream has exhausted the last possible ID, unable to add more "
                               "items");
    if (!addition->has_ms)
        id->ms = MAX((uint64_t)call->keyspace->now_ms, next.ms);
    if (!addition->has_sequence && id->ms == next.ms)
        id->sequence = next.sequence;
    return stream_id_less(last, *id) ||
           call_fail(call,
                     "The ID specified in XADD is equal or smaller than the target stream top "
                     "item");
}

static void xadd_command(struct store_call *call)
{
    struct addition addition = {0};
    struct key *key = parse_addition(call, &addition) ? call_key_as(call, 1, TYPE_STREAM) : NULL;
    if (key && !key_exists(key) && addition.needs_stream) {
        reply_null(call->reply);
    } else if (key && choose_id(call, stream_state(key).last_id, &addition)) {
        size_t first = addition.id_index + 1;
        if (!key_exists(key))
            key_create(key, TYPE_STREAM);
        stream_add(key, addition.id, call->arguments + first, call->count - first);
        trim(key, &addition.trimming);
        stream_reply_id(call->reply, addition.id);
    }
}

static void xtrim_command(struct store_call *call)
{
    struct trimming trimming = {0};
    for (size_t i = 2; i < call->count; i++)
        if (!(is_trim_option(call, i) ? parse_trim_option(call, &i, &trimming)
                                      : call_fail_syntax(call)))
            return;
    struct key *key =
        check_trimming(call, &trimming, true) ? call_key_as(call, 1, TYPE_STREAM) : NULL;
    if (key)
        call_reply_count(call, trim(key, &trimming));
}

static void xdel_command(struct store_call *call)
{
    struct key *key = call_key_to_edit(call, 1, TYPE_STREAM, call->count - 2);
    struct stream_id id;
    uint64_t count = 0;
    if (!key || (key_exists(key) && !stream_check_ids(call, 2)))
        return;
    for (size_t i = 2; key_exists(key) && i < call->count && stream_parse_id(call, i, &id); i++)
        count += stream_remove(key, id);
    call_reply_count(call, count);
}

/* The variant is whether it starts from the newest. */
static void xrange_command(struct store_call *call)
{
    bool is_reversed = call_variant(call);
    struct stream_id low, high;
    int64_t limit = INT64_MAX;
    if (!stream_parse_bound(call, is_reversed ? 3 : 2, false, &low) ||
        !stream_parse_bound(call, is_reversed ? 2 : 3, true, &high))
        return;
    for (size_t i = 4; i < call->count; i += 2)
        if (!(call_has_word(call, i, "count") && i + 1 < call->count
                  ? call_integer(call, i + 1, &limit)
                  : call_fail_syntax(call)))
            return;
    struct key *key = call_key_as(call, 1, TYPE_STREAM);
    if (key && key_exists(key) && limit <= 0) {
        reply_null_array(call->reply);
    } else if (key) {
        uint64_t first = stream_rank(key, low), end = MAX(first, stream_rank_after(key, high));
        uint64_t count = MIN(end - first, (uint64_t)limit);
        stream_reply_span(call, key,
                          (struct span){is_reversed ? end - count : first, count, is_reversed});
    }
}

/* What is not given is zero, but the count is then negative. */
static bool parse_state(const struct store_call *call, struct stream_state *state, int64_t *count)
{
    if (!stream_parse_id(call, 2, &state->last_id))
        return false;
    for (size_t i = 3; i < call->count; i += 2) {
        if (i + 1 < call->count && call_has_word(call, i, "entriesadded")) {
            if (!call_integer(call, i + 1, count))
                return false;
            if (*count < 0)
                return call_fail(call, "entries_added must be positive");
        } else if (i + 1 == call->count || !call_has_word(call, i, "maxdeletedid")) {
            return call_fail_syntax(call);
        } else if (!stream_parse_id(call, i + 1, &state->max_deleted_id)) {
            return false;
        } else if (stream_id_less(state->last_id, state->max_deleted_id)) {
            return call_fail(call, "The ID specified in XSETID is smaller than the provided "
                                   "max_deleted_entry_id");
        }
    }
    return true;
}

static void xsetid_command(struct store_call *call)
{
    struct stream_state given = {0};
    int64_t count = -1;
    struct key *key = parse_state(call, &given, &count) ? call_key_as(call, 1, TYPE_STREAM) : NULL;
    if (!key)
        return;
    struct stream_state old = stream_state(key);
    given.added_count = count < 0 ? old.added_count : (uint64_t)count;
    if (stream_id_equal(given.max_deleted_id, STREAM_ID_MIN))
        given.max_deleted_id = old.max_deleted_id;
    if (!key_exists(key)) {
        call_fail(call, "no such key");
    } else if (stream_id_less(given.last_id, old.max_deleted_id)) {
        call_fail(call, "The ID specified in XSETID is smaller than current max_deleted_entry_id");
    } else if (stream_id_less(given.last_id, stream_id_at(key, key->record.length - 1))) {
        call_fail(call, "The ID specified in XSETID is smaller than the target stream top item");
    } else if (given.added_count < key->record.length) {
        call_fail(call, "The entries_added specified in XSETID is smaller than the target stream "
                        "length");
    } else {
        stream_set_state(key, given);
        call_reply_ok(call);
    }
}

#define TRIMMING "MAXLEN|MINID [=|~] threshold [LIMIT count]"

// clang-format off
const struct command streams_commands[] = {
    {"xadd", -5, STORE(xadd_command, STORE_GROWS),
     ON_KEY("stream", "key [NOMKSTREAM] [MAXLEN|MINID =|~ threshold] [LIMIT count] *|id field value "
            "[field value ...]", "Adds an entry.")},
    {"xtrim", -4, STORE(xtrim_command, 0), ON_KEY("stream", "key " TRIMMING, "Removes old entries.")},
    {"xdel", -3, STORE(xdel_command, STORE_DRAINS), ON_KEY("stream", "key id...", "Removes entries.")},
    {"xlen", 2, STORE_AS(length_command, STORE_READS, TYPE_STREAM),
     ON_KEY("stream", "key", "Counts the entries.")},
    {"xrange", -4, STORE_AS(xrange_command, STORE_READS, false),
     ON_KEY("stream", "key start end [COUNT count]", "Gives entries, oldest first.")},
    {"xrevrange", -4, STORE_AS(xrange_command, STORE_READS, true),
     ON_KEY("stream", "key end start [COUNT count]", "Gives entries, newest first.")},
    {"xsetid", -3, STORE(xsetid_command, 0),
     ON_KEY("stream", "key last-id [ENTRIESADDED count] [MAXDELETEDID id]", "Sets the last id.")},
    {0},
};
// clang-format on

#include "server/commands/store/scan.h"

#include "common/glob.h"

/* As in Redis, the count is a hint, and a small key is given whole. */
#define MAX_COUNT 10000
#define SMALL_LENGTH 128
/* What matching may take for each name, beyond what any one command may. */
#define GLOB_STEPS_PER_NAME 256

bool scan_begin(struct scan *scan, struct store_call *call, size_t index)
{
    *scan = (struct scan){.call = call,
                          .count = 10,
                          .start = call->reply.out->size,
                          .max_glob_steps = BATCH_RESULT_MAX_GLOB_STEPS};
    return index == 0 || slice_to_unsigned(call->arguments[index], &scan->cursor) == 0 ||
           call_fail(call, "invalid cursor");
}

bool scan_set_pattern(struct scan *scan, size_t index)
{
    const struct slice *pattern = &scan->call->arguments[index];
    /* As a glob, a star would leave out the empty name. */
    scan->pattern = slice_equal(*pattern, SLICE("*")) ? NULL : pattern;
    if (pattern->size > KEY_MAX_NAME_SIZE)
        reply_error(scan->call->reply, "ERR the pattern is over %zu bytes", KEY_MAX_NAME_SIZE);
    return pattern->size <= KEY_MAX_NAME_SIZE;
}

static bool parse_option(struct scan *scan, const struct key *key, size_t index)
{
    const struct store_call *call = scan->call;
    int64_t count;
    if (index + 1 == call->count)
        return call_fail_syntax(call);
    if (call_has_word(call, index, "match"))
        return scan_set_pattern(scan, index + 1);
    if (call_has_word(call, index, "type") && !key) {
        scan->type = &call->arguments[index + 1];
        return true;
    }
    if (!call_has_word(call, index, "count"))
        return call_fail_syntax(call);
    if (!call_integer(call, index + 1, &count))
        return false;
    scan->count = (size_t)MIN(count, MAX_COUNT);
    return count > 0 || call_fail_syntax(call);
}

bool scan_parse_options(struct scan *scan, const struct key *key)
{
    const struct store_call *call = scan->call;
    scan->has_values = key && key->record.type != TYPE_SET;
    for (size_t i = key ? 3 : 2; i < call->count; i++) {
        if (!call_has_word(call, i, "novalues")) {
            if (!parse_option(scan, key, i++))
                return false;
        } else if (key && key->record.type == TYPE_HASH) {
            scan->has_values = false;
        } else {
            return call_fail(call, "NOVALUES option can only be used in HSCAN");
        }
    }
    return true;
}

struct key *scan_begin_on_key(struct scan *scan, struct store_call *call, enum key_type type)
{
    struct key *key = scan_begin(scan, call, 2) ? call_key_as(call, 1, type) : NULL;
    if (key && !key_exists(key))
        scan_end(scan, 0);
    if (!key || !key_exists(key) || !scan_parse_options(scan, key))
        return NULL;
    if (key->record.length <= SMALL_LENGTH)
        scan->count = SMALL_LENGTH;
    return key;
}

bool scan_add(void *context, struct slice name, struct slice value)
{
    struct scan *scan = context;
    scan->max_glob_steps += GLOB_STEPS_PER_NAME;
    if (scan->pattern && !glob_match_counting(*scan->pattern, name, &scan->glob_steps))
        return scan->glob_steps <= scan->max_glob_steps;
    scan->found_count += scan->has_values ? 2 : 1;
    return call_reply_bulk(scan->call, name) &&
           (!scan->has_values || call_reply_bulk(scan->call, value)) &&
           scan->glob_steps <= scan->max_glob_steps;
}

bool scan_end_array(struct scan *scan)
{
    if (scan->glob_steps > scan->max_glob_steps) {
        scan->call->reply.out->size = scan->start;
        return call_fail(scan->call, "the pattern takes too long to match");
    }
    reply_prepend(scan->call->reply, scan->start, reply_array, scan->found_count);
    return true;
}

void scan_end(struct scan *scan, uint64_t cursor)
{
    struct reply reply = scan->call->reply;
    if (!scan_end_array(scan))
        return;
    size_t head_start = reply.out->size;
    reply_array(reply, 2);
    reply_decimal(reply, cursor);
    reply_move_ahead(reply, scan->start, head_start);
}

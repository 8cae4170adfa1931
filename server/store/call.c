#include "server/store/call.h"

#include <errno.h>

#include "common/glob.h"
#include "server/store/disk/store_space.h"
#include "server/store/keys/item.h"

/* As it is written, in the message, and as it is kept or sent. */
#define REPLY_COPIES 3
/* The store's headroom always has this much for a reply that is kept. */
#define SMALL_REPLY_SIZE (64 * KIB)

/* Of the nodes that one transaction changes. They pass through memory and through the log. */
#define MAX_EDITED_SIZE (256 * MIB)
/* The headroom always has room to change so few. */
#define FEW_ELEMENTS 16
#define FEW_KEYS 128

void call_run(struct store_call *call, store_handler *handler)
{
    call->reply_start = call->reply.out->size;
    handler(call);
    if (!call->shortage)
        return;
    call->reply.out->size = call->reply_start;
    reply_error(call->reply, "%s", call->shortage);
}

struct key *call_key_as(const struct store_call *call, size_t index, enum key_type type)
{
    struct key *key = call_key(call, index);
    if (key->record.type == type || !key_exists(key))
        return key;
    reply_error(call->reply, "WRONGTYPE Operation against a key holding the wrong kind of value");
    return NULL;
}

struct key *call_key_to_edit(const struct store_call *call, size_t index, enum key_type type,
                             uint64_t count)
{
    struct key *key = call_key_as(call, index, type);
    if (!key)
        return NULL;
    size_t size = 0;
    if (count > FEW_ELEMENTS && key_exists(key))
        size = MIN(MIN(count, key->record.length) * NODE_REWRITE_COST,
                   2 * key_methods_of(type)->measure(key));
    int result = call->keyspace->nodes.changed_size + size > MAX_EDITED_SIZE ? -E2BIG : 0;
    if (result == 0 && size > 0)
        result = store_space_check_rewrite(records_space(call->keyspace->records), size);
    return call_could_rewrite(call, result) ? key : NULL;
}

static bool matches_any(struct slice globs, struct slice name)
{
    for (struct slice glob; message_next_item(&globs, &glob);)
        if (glob_match(glob, name))
            return true;
    return false;
}

bool call_may_show(const struct store_call *call, struct slice name)
{
    return !(call->request->flags & REQUEST_RESTRICTED) || matches_any(call->request->globs, name);
}

bool call_may_publish(const struct store_call *call, struct slice channel)
{
    return call->request->flags & REQUEST_ANY_CHANNEL ||
           matches_any(call->request->channel_globs, channel);
}

size_t call_growth_cost(const struct store_call *call)
{
    size_t cost = 0;
    for (size_t i = 1; call->command && call->command->flags & STORE_GROWS && i < call->count; i++)
        cost += item_cost(call->arguments[i].size);
    return cost;
}

bool call_fail(const struct store_call *call, const char *error)
{
    reply_error(call->reply, "ERR %s", error);
    return false;
}

bool call_could_rewrite(const struct store_call *call, int result)
{
    if (result == -E2BIG)
        call_fail(call, "it would rewrite too much at once; change fewer elements");
    else if (result < 0)
        reply_error(call->reply, "OOM the queue node's disk is too full for this; pop some jobs");
    return result >= 0;
}

bool call_may_exceed(const struct store_call *call, size_t size)
{
    int result = store_space_check_exceed(records_space(call->keyspace->records), item_cost(size));
    if (result < 0) {
        call->counts->refused++;
        reply_error(call->reply, "%s", call_explain_no_room(result));
    }
    return result == 0;
}

bool call_may_change_keys(const struct store_call *call, size_t count)
{
    struct store_space *space = records_space(call->keyspace->records);
    int result = count > FEW_KEYS ? store_space_check_rewrite(space, count * NODE_REWRITE_COST) : 0;
    /* Only their own small records go to the other copies. */
    return result == -E2BIG || call_could_rewrite(call, result);
}

bool call_may_rearrange(const struct store_call *call)
{
    return call_could_rewrite(call,
                              store_space_check_rewrite(records_space(call->keyspace->records), 0));
}

const char *call_explain_no_room(int error)
{
    return error == -EDQUOT ? "OOM the queues have reached max-queue-size; nothing was applied"
                            : "OOM the queue node's disk is full; nothing was applied";
}

bool call_has_room(struct store_call *call, size_t size)
{
    /* A job of any size can be taken, if it is the first thing in its response. */
    bool is_first = call->reply.out->size < SMALL_REPLY_SIZE;
    size_t total = call->reply.out->size + size;
    if (total < SMALL_REPLY_SIZE)
        return !call->shortage;
    /* Or each of a transaction's many reads would fill what is left before it failed. */
    if (call->earlier_shortage && total - call->reply_start > STORE_MAX_VALUE_SIZE)
        call->shortage = call->earlier_shortage;
    else if (total > CALL_MAX_REPLY_SIZE && !is_first)
        call->shortage = "ERR the reply would be over the limit of 256 MiB";
    else if (!reservation_cover(call->room, total, REPLY_COPIES) && !is_first)
        call->shortage = "OOM there is no room for the reply within max-client-memory";
    else if (call->is_kept &&
             store_space_check_borrow(records_space(call->keyspace->records), item_cost(total)) < 0)
        call->shortage = "OOM the queue node's disk is too full to record so large a reply";
    return !call->shortage;
}

bool call_reply_bulk(struct store_call *call, struct slice bytes)
{
    if (call_has_room(call, bytes.size))
        reply_bulk(call->reply, bytes);
    return !call->shortage;
}

bool call_block(struct store_call *call, struct blocking blocking)
{
    if (!(call->request->flags & REQUEST_ATOMIC))
        call->blocking = blocking;
    return call->blocking.count > 0;
}

void call_block_as(struct store_call *call, const struct slice *arguments)
{
    message_put_command(call->blocked_command, call->wire->marks, call->database, arguments,
                        call->count);
}

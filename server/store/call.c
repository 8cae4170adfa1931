#include "server/store/call.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "common/glob.h"
#include "server/store/disk/store_space.h"
#include "server/store/keys/item.h"

/* As it is written, in the message, and as it is kept or sent. */
#define REPLY_COPIES 3
/* The store's headroom always has this much for a reply that is kept. */
#define SMALL_REPLY_SIZE (64 * KIB)

bool call_may_show(const struct store_call *call, struct slice name)
{
    struct slice glob;
    for (struct slice globs = call->request->globs; message_next_item(&globs, &glob);)
        if (glob_match(glob, name))
            return true;
    return !(call->request->flags & REQUEST_RESTRICTED);
}

bool call_fail(const struct store_call *call, const char *error)
{
    reply_error(call->reply, "ERR %s", error);
    return false;
}

bool call_integer(const struct store_call *call, size_t index, int64_t *value)
{
    return slice_to_integer(call->arguments[index], value) == 0 ||
           call_fail(call, "value is not an integer or out of range");
}

bool call_has_room(struct store_call *call, size_t size)
{
    /* A job of any size can be taken, if it is the first thing in its response. */
    bool is_first = call->reply.out->size < SMALL_REPLY_SIZE;
    size_t total = call->reply.out->size + size;
    if (total < SMALL_REPLY_SIZE)
        return true;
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

void call_fail_shortage(const struct store_call *call)
{
    call->reply.out->size = call->reply_start;
    reply_error(call->reply, "%s", call->shortage);
}

bool call_block(struct store_call *call, size_t key_count)
{
    if (!(call->request->flags & REQUEST_ATOMIC))
        call->blocks_on_count = key_count;
    return call->blocks_on_count > 0;
}

const char *call_parse_timeout(struct slice argument, uint64_t *timeout_ms)
{
    char *text = slice_to_string((struct slice){argument.data, MIN(argument.size, 256)});
    char *end;
    errno = 0;
    long double milliseconds = ceill(strtold(text, &end) * 1000);
    bool is_number = argument.size > 0 && end == text + argument.size &&
                     !isspace((unsigned char)text[0]) && errno == 0 && !isnan(milliseconds);
    free(text);
    if (!is_number)
        return "timeout is not a float or out of range";
    if (milliseconds < 0)
        return "timeout is negative";
    if (milliseconds >= (long double)INT64_MAX)
        return "timeout is out of range";
    *timeout_ms = (uint64_t)milliseconds;
    return NULL;
}

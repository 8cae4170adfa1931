/* The list commands. Each handler turns its arguments into an operation for the queue node, or
 * replies with an error and does nothing else. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "server/commands/command.h"

#define NOT_BLOCKING UINT64_MAX

/* Completes the operation with the command's names and with `values`, and passes it on. */
static void submit(const struct invocation *invocation, struct operation operation,
                   const struct slice *values, size_t value_count, uint64_t timeout_ms)
{
    struct orders *orders = invocation->services->orders;
    struct buffer *items = &orders->items;
    items->size = 0;
    for (size_t i = (size_t)invocation->command->names.first; i < command_names_end(invocation);
         i++)
        encode_bytes(items, invocation->arguments[i]);
    size_t names_size = items->size;
    for (size_t i = 0; i < value_count; i++)
        encode_bytes(items, values[i]);
    operation.values = buffer_slice(items);
    operation.names = slice_take(&operation.values, names_size);
    operation.database = invocation->client->database;

    if (invocation->operations)
        message_put_operation(invocation->operations, &operation);
    else if (timeout_ms == NOT_BLOCKING)
        orders_place(orders, invocation->client, &operation);
    else
        orders_place_blocking(orders, invocation->client, &operation, timeout_ms);
}

/* What the command's row in the table says. */
static struct operation operation_of(const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    return (struct operation){.code = command->operation, .from = command->end, .to = command->end};
}

static void submit_plain(const struct invocation *invocation, struct operation operation)
{
    submit(invocation, operation, NULL, 0, NOT_BLOCKING);
}

static bool parse_timeout(const struct invocation *invocation, struct slice argument,
                          uint64_t *timeout_ms)
{
    char *text = slice_to_string((struct slice){argument.data, MIN(argument.size, 256)});
    char *end;
    errno = 0;
    long double milliseconds = ceill(strtold(text, &end) * 1000);
    bool is_number = argument.size > 0 && end == text + argument.size &&
                     !isspace((unsigned char)text[0]) && errno == 0 && !isnan(milliseconds);
    free(text);
    if (!is_number)
        return command_fail(invocation, "timeout is not a float or out of range");
    if (milliseconds < 0)
        return command_fail(invocation, "timeout is negative");
    if (milliseconds >= (long double)INT64_MAX)
        return command_fail(invocation, "timeout is out of range");
    *timeout_ms = (uint64_t)milliseconds;
    return true;
}

/* A blocking command's last argument is its timeout. */
static void submit_maybe_blocking(const struct invocation *invocation, struct operation operation)
{
    uint64_t timeout_ms = NOT_BLOCKING;
    if (!(invocation->command->flags & COMMAND_BLOCKS) ||
        parse_timeout(invocation, invocation->arguments[invocation->count - 1], &timeout_ms))
        submit(invocation, operation, NULL, 0, timeout_ms);
}

static void list_names_command(const struct invocation *invocation)
{
    submit_maybe_blocking(invocation, operation_of(invocation));
}

static void list_push_command(const struct invocation *invocation)
{
    submit(invocation, operation_of(invocation), invocation->arguments + 2, invocation->count - 2,
           NOT_BLOCKING);
}

static void list_pop_command(const struct invocation *invocation)
{
    struct operation operation = operation_of(invocation);
    if (invocation->count > 3) {
        command_fail_arity(invocation);
        return;
    }
    if (invocation->count == 3) {
        operation.code = OPERATION_POP_MANY;
        if (slice_to_integer(invocation->arguments[2], &operation.count) < 0 ||
            operation.count < 0) {
            command_fail(invocation, "value is out of range, must be positive");
            return;
        }
    }
    submit_plain(invocation, operation);
}

static bool parse_end(const struct invocation *invocation, size_t index, uint8_t *end)
{
    bool is_left = slice_is_word(invocation->arguments[index], "left");
    *end = is_left ? LIST_LEFT : LIST_RIGHT;
    return is_left || slice_is_word(invocation->arguments[index], "right") ||
           command_fail(invocation, "syntax error");
}

static void list_move_command(const struct invocation *invocation)
{
    struct operation operation = {.code = OPERATION_MOVE};
    if (parse_end(invocation, 3, &operation.from) && parse_end(invocation, 4, &operation.to))
        submit_maybe_blocking(invocation, operation);
}

static void list_rotate_command(const struct invocation *invocation)
{
    submit_maybe_blocking(
        invocation,
        (struct operation){.code = OPERATION_MOVE, .from = LIST_RIGHT, .to = LIST_LEFT});
}

static void list_remove_command(const struct invocation *invocation)
{
    struct operation operation = operation_of(invocation);
    if (!command_integer(invocation, 2, &operation.count))
        return;
    if (operation.count == INT64_MIN)
        command_fail(invocation,
                     "value is out of range, value must between -9223372036854775807 and "
                     "9223372036854775807");
    else
        submit(invocation, operation, &invocation->arguments[3], 1, NOT_BLOCKING);
}

static void list_range_command(const struct invocation *invocation)
{
    struct operation operation = operation_of(invocation);
    if (operation.code == OPERATION_INDEX) {
        /* As in Redis, a bad index is an error only if the list exists. */
        operation.count = slice_to_integer(invocation->arguments[2], &operation.start) < 0;
        submit_plain(invocation, operation);
    } else if (command_integer(invocation, 2, &operation.start) &&
               command_integer(invocation, 3, &operation.stop)) {
        submit_plain(invocation, operation);
    }
}

struct scan {
    struct operation operation;
    const struct slice *pattern;
    bool is_for_lists;
};

static bool parse_scan_option(const struct invocation *invocation, size_t index, struct scan *scan)
{
    struct slice option = invocation->arguments[index];
    if (index + 1 == invocation->count)
        return command_fail(invocation, "syntax error");
    const struct slice *value = &invocation->arguments[index + 1];

    if (slice_is_word(option, "count"))
        return command_integer(invocation, index + 1, &scan->operation.count) &&
               (scan->operation.count > 0 || command_fail(invocation, "syntax error"));
    if (slice_is_word(option, "match")) {
        /* As a glob, a star would leave out the empty name. */
        scan->pattern = slice_equal(*value, SLICE("*")) ? NULL : value;
        if (value->size > LISTS_MAX_NAME_SIZE)
            reply_error(command_reply(invocation), "ERR the pattern is over %zu bytes",
                        LISTS_MAX_NAME_SIZE);
        return value->size <= LISTS_MAX_NAME_SIZE;
    }
    scan->is_for_lists = slice_is_word(*value, "list");
    return slice_is_word(option, "type") || command_fail(invocation, "syntax error");
}

/* A cursor is unsigned, and travels in the bits of a signed field. */
static bool parse_cursor(const struct invocation *invocation, int64_t *cursor)
{
    struct slice digits = invocation->arguments[1];
    uint64_t number = 0;
    bool is_number = digits.size > 0;
    for (size_t i = 0; is_number && i < digits.size; i++)
        is_number = isdigit((unsigned char)digits.data[i]) &&
                    !__builtin_mul_overflow(number, 10, &number) &&
                    !__builtin_add_overflow(number, digits.data[i] - '0', &number);
    *cursor = (int64_t)number;
    return is_number || command_fail(invocation, "invalid cursor");
}

static void scan_command(const struct invocation *invocation)
{
    struct scan scan = {.operation = {.code = OPERATION_SCAN, .count = 10}, .is_for_lists = true};
    if (!parse_cursor(invocation, &scan.operation.start))
        return;
    for (size_t i = 2; i < invocation->count; i += 2)
        if (!parse_scan_option(invocation, i, &scan))
            return;

    if (scan.is_for_lists)
        submit(invocation, scan.operation, scan.pattern, scan.pattern != NULL, NOT_BLOCKING);
    else
        orders_reply(invocation->client, command_reply(invocation), &scan.operation,
                     (struct result){.shape = RESULT_SCAN, .values = SLICE("")});
}

#define DOES(operation_, end_) .operation = OPERATION_##operation_, .end = LIST_##end_
#define LIST(syntax, summary) .right = RIGHT_QUEUE, DOC("list", syntax, summary)

// clang-format off
const struct command lists_commands[] = {
    {"lpush", -3, list_push_command, COMMAND_STORE, .names = {1, 1}, DOES(PUSH, LEFT),
     LIST("key element...", "Adds jobs at the left end.")},
    {"rpush", -3, list_push_command, COMMAND_STORE, .names = {1, 1}, DOES(PUSH, RIGHT),
     LIST("key element...", "Adds jobs at the right end.")},
    {"lpop", -2, list_pop_command, COMMAND_STORE, .names = {1, 1}, DOES(POP, LEFT),
     LIST("key [count]", "Takes jobs from the left end.")},
    {"rpop", -2, list_pop_command, COMMAND_STORE, .names = {1, 1}, DOES(POP, RIGHT),
     LIST("key [count]", "Takes jobs from the right end.")},
    {"blpop", -3, list_names_command, COMMAND_STORE | COMMAND_BLOCKS, .names = {1, -2},
     DOES(POP_ANY, LEFT),
     LIST("key... timeout", "Waits for a job at the left end of any of the lists.")},
    {"brpop", -3, list_names_command, COMMAND_STORE | COMMAND_BLOCKS, .names = {1, -2},
     DOES(POP_ANY, RIGHT),
     LIST("key... timeout", "Waits for a job at the right end of any of the lists.")},
    {"lmove", 5, list_move_command, COMMAND_STORE, .names = {1, 2},
     LIST("source destination LEFT|RIGHT LEFT|RIGHT", "Moves a job to another list.")},
    {"blmove", 6, list_move_command, COMMAND_STORE | COMMAND_BLOCKS, .names = {1, 2},
     LIST("source destination LEFT|RIGHT LEFT|RIGHT timeout", "Waits for a job, and moves it.")},
    {"rpoplpush", 3, list_rotate_command, COMMAND_STORE, .names = {1, 2},
     LIST("source destination", "Is LMOVE with RIGHT LEFT.")},
    {"brpoplpush", 4, list_rotate_command, COMMAND_STORE | COMMAND_BLOCKS, .names = {1, 2},
     LIST("source destination timeout", "Is BLMOVE with RIGHT LEFT.")},
    {"lrem", 4, list_remove_command, COMMAND_STORE, .names = {1, 1}, .operation = OPERATION_REMOVE,
     LIST("key count element", "Removes the jobs that equal an element.")},
    {"llen", 2, list_names_command, COMMAND_STORE, .names = {1, 1}, .operation = OPERATION_LENGTH,
     LIST("key", "Counts a list's jobs.")},
    {"lrange", 4, list_range_command, COMMAND_STORE, .names = {1, 1}, .operation = OPERATION_RANGE,
     LIST("key start stop", "Shows a part of a list.")},
    {"lindex", 3, list_range_command, COMMAND_STORE, .names = {1, 1}, .operation = OPERATION_INDEX,
     LIST("key index", "Shows one job.")},
    {"ltrim", 4, list_range_command, COMMAND_STORE, .names = {1, 1}, .operation = OPERATION_TRIM,
     LIST("key start stop", "Keeps only a part of a list.")},
    {"del", -2, list_names_command, COMMAND_STORE, .names = {1, -1}, .operation = OPERATION_DELETE,
     LIST("key...", "Deletes lists.")},
    {"exists", -2, list_names_command, COMMAND_STORE, .names = {1, -1},
     .operation = OPERATION_EXISTS,
     LIST("key...", "Counts those of the lists that exist.")},
    {"type", 2, list_names_command, COMMAND_STORE, .names = {1, 1}, .operation = OPERATION_TYPE,
     LIST("key", "Replies list, or none.")},
    {"scan", -2, scan_command, COMMAND_STORE,
     LIST("cursor [MATCH pattern] [COUNT count] [TYPE type]", "Names the lists, a few at a time.")},
    {0},
};
// clang-format on

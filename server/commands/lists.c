/* The list commands. Each handler turns its arguments into an operation for the queue node, or
 * replies with an error and does nothing else. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "server/commands/handlers.h"
#include "server/commands/transaction.h"
#include "server/worker.h"

#define NOT_BLOCKING UINT64_MAX

/* Completes the operation with the command's names and with `values`, and passes it on. */
static void submit(const struct invocation *call, struct operation operation,
                   const struct slice *values, size_t value_count, uint64_t timeout_ms)
{
    struct buffer *items = &call->client->worker->orders.items;
    items->size = 0;
    for (size_t i = (size_t)call->command->names.first; i < command_names_end(call); i++)
        encode_bytes(items, call->arguments[i]);
    size_t names_size = items->size;
    for (size_t i = 0; i < value_count; i++)
        encode_bytes(items, values[i]);
    operation.values = buffer_slice(items);
    operation.names = slice_take(&operation.values, names_size);
    operation.database = call->client->database;

    if (transaction_take_operation(call->client, &operation))
        return;
    if (timeout_ms == NOT_BLOCKING)
        orders_place(call->client, &operation);
    else
        orders_place_blocking(call->client, &operation, timeout_ms);
}

/* What the command's row in the table says. */
static struct operation operation_of(const struct invocation *call)
{
    const struct command *command = call->command;
    return (struct operation){.code = command->operation, .from = command->end, .to = command->end};
}

static void submit_plain(const struct invocation *call, struct operation operation)
{
    submit(call, operation, NULL, 0, NOT_BLOCKING);
}

static bool parse_timeout(const struct invocation *call, struct slice argument,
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
        return command_fail(call, "timeout is not a float or out of range");
    if (milliseconds < 0)
        return command_fail(call, "timeout is negative");
    if (milliseconds >= (long double)INT64_MAX)
        return command_fail(call, "timeout is out of range");
    *timeout_ms = (uint64_t)milliseconds;
    return true;
}

/* A blocking command's last argument is its timeout. */
static void submit_maybe_blocking(const struct invocation *call, struct operation operation)
{
    uint64_t timeout_ms = NOT_BLOCKING;
    if (!(call->command->flags & COMMAND_BLOCKS) ||
        parse_timeout(call, call->arguments[call->count - 1], &timeout_ms))
        submit(call, operation, NULL, 0, timeout_ms);
}

void list_names_command(const struct invocation *call)
{
    submit_maybe_blocking(call, operation_of(call));
}

void list_push_command(const struct invocation *call)
{
    submit(call, operation_of(call), call->arguments + 2, call->count - 2, NOT_BLOCKING);
}

void list_pop_command(const struct invocation *call)
{
    struct operation operation = operation_of(call);
    if (call->count > 3) {
        command_fail_arity(call);
        return;
    }
    if (call->count == 3) {
        operation.code = OPERATION_POP_MANY;
        if (slice_to_integer(call->arguments[2], &operation.count) < 0 || operation.count < 0) {
            command_fail(call, "value is out of range, must be positive");
            return;
        }
    }
    submit_plain(call, operation);
}

static bool parse_end(const struct invocation *call, size_t index, uint8_t *end)
{
    bool is_left = slice_is_word(call->arguments[index], "left");
    *end = is_left ? LIST_LEFT : LIST_RIGHT;
    return is_left || slice_is_word(call->arguments[index], "right") ||
           command_fail(call, "syntax error");
}

void list_move_command(const struct invocation *call)
{
    struct operation operation = {.code = OPERATION_MOVE};
    if (parse_end(call, 3, &operation.from) && parse_end(call, 4, &operation.to))
        submit_maybe_blocking(call, operation);
}

void list_rotate_command(const struct invocation *call)
{
    submit_maybe_blocking(
        call, (struct operation){.code = OPERATION_MOVE, .from = LIST_RIGHT, .to = LIST_LEFT});
}

void list_remove_command(const struct invocation *call)
{
    struct operation operation = operation_of(call);
    if (!command_integer(call, 2, &operation.count))
        return;
    if (operation.count == INT64_MIN)
        command_fail(call, "value is out of range, value must between -9223372036854775807 and "
                           "9223372036854775807");
    else
        submit(call, operation, &call->arguments[3], 1, NOT_BLOCKING);
}

void list_range_command(const struct invocation *call)
{
    struct operation operation = operation_of(call);
    if (operation.code == OPERATION_INDEX) {
        /* As in Redis, a bad index is an error only if the list exists. */
        operation.count = slice_to_integer(call->arguments[2], &operation.start) < 0;
        submit_plain(call, operation);
    } else if (command_integer(call, 2, &operation.start) &&
               command_integer(call, 3, &operation.stop)) {
        submit_plain(call, operation);
    }
}

struct scan {
    struct operation operation;
    const struct slice *pattern;
    bool is_for_lists;
};

static bool parse_scan_option(const struct invocation *call, size_t index, struct scan *scan)
{
    struct slice option = call->arguments[index];
    if (index + 1 == call->count)
        return command_fail(call, "syntax error");
    const struct slice *value = &call->arguments[index + 1];

    if (slice_is_word(option, "count"))
        return command_integer(call, index + 1, &scan->operation.count) &&
               (scan->operation.count > 0 || command_fail(call, "syntax error"));
    if (slice_is_word(option, "match")) {
        /* As a glob, a star would leave out the empty name. */
        scan->pattern = slice_equal(*value, SLICE("*")) ? NULL : value;
        if (value->size > LISTS_MAX_NAME_SIZE)
            reply_error(client_reply(call->client), "ERR the pattern is over %zu bytes",
                        LISTS_MAX_NAME_SIZE);
        return value->size <= LISTS_MAX_NAME_SIZE;
    }
    scan->is_for_lists = slice_is_word(*value, "list");
    return slice_is_word(option, "type") || command_fail(call, "syntax error");
}

/* A cursor is unsigned, and travels in the bits of a signed field. */
static bool parse_cursor(const struct invocation *call, int64_t *cursor)
{
    struct slice digits = call->arguments[1];
    uint64_t number = 0;
    bool is_number = digits.size > 0;
    for (size_t i = 0; is_number && i < digits.size; i++)
        is_number = isdigit((unsigned char)digits.data[i]) &&
                    !__builtin_mul_overflow(number, 10, &number) &&
                    !__builtin_add_overflow(number, digits.data[i] - '0', &number);
    *cursor = (int64_t)number;
    return is_number || command_fail(call, "invalid cursor");
}

void scan_command(const struct invocation *call)
{
    struct scan scan = {.operation = {.code = OPERATION_SCAN, .count = 10}, .is_for_lists = true};
    if (!parse_cursor(call, &scan.operation.start))
        return;
    for (size_t i = 2; i < call->count; i += 2)
        if (!parse_scan_option(call, i, &scan))
            return;

    if (scan.is_for_lists)
        submit(call, scan.operation, scan.pattern, scan.pattern != NULL, NOT_BLOCKING);
    else
        orders_reply(call->client, client_reply(call->client), &scan.operation,
                     (struct result){.shape = RESULT_SCAN, .values = SLICE("")});
}

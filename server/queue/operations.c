#include "server/queue/operations.h"

#include <errno.h>
#include <stdio.h>

#include "common/glob.h"
#include "common/memory.h"

/* As in Redis, SCAN's count is a hint. */
#define MAX_SCAN_COUNT 10000
/* As values, as results, and in the answer. */
#define RESULT_COPIES 3

void operations_fini(struct operations *operations)
{
    buffer_fini(&operations->results);
    buffer_fini(&operations->values);
    reservation_release(&operations->room);
}

size_t operations_cost(struct slice encoded)
{
    size_t cost = 0;
    struct operation operation;
    struct slice value;
    while (message_next_operation(&encoded, &operation)) {
        if (operation.code != OPERATION_PUSH)
            continue;
        cost += lists_cost(operation.names.size);
        while (message_next_item(&operation.values, &value))
            cost += lists_cost(value.size);
    }
    return cost;
}

/* One operation being applied. */
struct step {
    struct operations *operations;
    struct lists *lists;
    struct operation is;
    struct list_name name; /* the first, and then whichever next_name() has reached */
    bool is_out_of_memory;
};

static bool next_name(struct step *step)
{
    return message_next_item(&step->is.names, &step->name.bytes);
}

static struct list_name second_name(const struct step *step)
{
    return (struct list_name){step->name.database, message_first_item(step->is.names)};
}

static bool is_full(struct step *step)
{
    struct operations *operations = step->operations;
    size_t size = operations->results.size + operations->values.size;
    if (size >= OPERATIONS_MAX_RESULTS_SIZE)
        return true;
    if (!step->is_out_of_memory)
        step->is_out_of_memory = !reservation_cover(&operations->room, size, RESULT_COPIES);
    return step->is_out_of_memory;
}

static void add_value(struct step *step, struct slice value)
{
    encode_bytes(&step->operations->values, value);
}

static struct result shaped(enum result_shape shape, uint64_t number)
{
    return (struct result){.shape = (uint8_t)shape, .number = number};
}

static struct result text(struct step *step, enum result_shape shape, const char *words)
{
    step->operations->values.size = 0;
    add_value(step, slice_of(words));
    return shaped(shape, 0);
}

static struct result too_large(struct step *step)
{
    if (step->is_out_of_memory)
        return text(step, RESULT_ERROR,
                    "OOM there is no room for the reply within max-client-memory");
    char error[80];
    snprintf(error, sizeof(error), "ERR the reply would be over the limit of %zu MiB",
             OPERATIONS_MAX_RESULTS_SIZE / MIB);
    return text(step, RESULT_ERROR, error);
}

static struct result disk_full(struct step *step)
{
    return text(step, RESULT_ERROR,
                "OOM the queue node's disk is too full for this; pop some jobs");
}

static uint64_t push_one(struct step *step, enum list_end end, struct slice value)
{
    step->operations->on_push(step->operations->context, step->name);
    return lists_push(step->lists, step->name, end, value);
}

static struct result push(struct step *step)
{
    uint64_t length = 0;
    for (struct slice value; message_next_item(&step->is.values, &value);)
        length = push_one(step, step->is.to, value);
    return shaped(RESULT_INTEGER, length);
}

static bool pop_one(struct step *step)
{
    struct slice value;
    bool is_found = lists_pop(step->lists, step->name, step->is.from, &value);
    if (is_found)
        add_value(step, value);
    return is_found;
}

static struct result pop(struct step *step)
{
    return shaped(pop_one(step) ? RESULT_BULK : RESULT_NULL, 0);
}

static struct result pop_many(struct step *step)
{
    if (lists_length(step->lists, step->name) == 0)
        return shaped(RESULT_NULL_ARRAY, 0);
    int64_t count = 0;
    while (count < step->is.count && !is_full(step) && pop_one(step))
        count++;
    return shaped(RESULT_ARRAY, (uint64_t)count);
}

static struct result pop_any(struct step *step)
{
    do {
        add_value(step, step->name.bytes);
        if (pop_one(step))
            return shaped(RESULT_ARRAY, 2);
        step->operations->values.size = 0;
    } while (next_name(step));
    return shaped(RESULT_NULL_ARRAY, 0);
}

static struct result move(struct step *step)
{
    struct slice value;
    int error =
        lists_move(step->lists, step->name, step->is.from, second_name(step), step->is.to, &value);
    if (error < 0)
        return error == -ENOENT ? shaped(RESULT_NULL, 0) : disk_full(step);
    add_value(step, value);
    step->operations->on_push(step->operations->context, second_name(step));
    return shaped(RESULT_BULK, 0);
}

static struct result remove_values(struct step *step)
{
    int64_t removed =
        lists_remove(step->lists, step->name, step->is.count, message_first_item(step->is.values));
    return removed < 0 ? disk_full(step) : shaped(RESULT_INTEGER, (uint64_t)removed);
}

static struct result length(struct step *step)
{
    return shaped(RESULT_INTEGER, lists_length(step->lists, step->name));
}

static void on_value(void *context, struct slice value)
{
    if (!is_full(context))
        add_value(context, value);
}

static struct result range(struct step *step)
{
    uint64_t count = lists_range_length(step->lists, step->name, step->is.start, step->is.stop);
    lists_range(step->lists, step->name, step->is.start, step->is.stop, on_value, step);
    return count > 1 && is_full(step) ? too_large(step) : shaped(RESULT_ARRAY, count);
}

static struct result index_value(struct step *step)
{
    int64_t job_count = (int64_t)lists_length(step->lists, step->name);
    if (job_count > 0 && step->is.count != 0)
        return text(step, RESULT_ERROR, "ERR value is not an integer or out of range");
    /* A range would pull an index that is too far left back into the list. */
    if (step->is.start >= -job_count)
        lists_range(step->lists, step->name, step->is.start, step->is.start, on_value, step);
    return shaped(step->operations->values.size > 0 ? RESULT_BULK : RESULT_NULL, 0);
}

static struct result trim(struct step *step)
{
    lists_trim(step->lists, step->name, step->is.start, step->is.stop);
    return text(step, RESULT_STATUS, "OK");
}

static struct result delete_lists(struct step *step)
{
    uint64_t count = 0;
    do
        count += lists_delete(step->lists, step->name);
    while (next_name(step));
    return shaped(RESULT_INTEGER, count);
}

static struct result exists(struct step *step)
{
    uint64_t count = 0;
    do
        count += lists_length(step->lists, step->name) > 0;
    while (next_name(step));
    return shaped(RESULT_INTEGER, count);
}

static struct result type(struct step *step)
{
    return text(step, RESULT_STATUS, lists_length(step->lists, step->name) > 0 ? "list" : "none");
}

static void on_name(void *context, struct slice name)
{
    struct step *step = context;
    if (step->is.values.size == 0 || glob_match(message_first_item(step->is.values), name))
        add_value(step, name);
}

static struct result scan(struct step *step)
{
    size_t count = (size_t)MAX(1, MIN(step->is.count, MAX_SCAN_COUNT));
    return shaped(RESULT_SCAN, lists_scan(step->lists, step->is.database, (uint64_t)step->is.start,
                                          count, on_name, step));
}

/* The last one popped goes back first, which restores their order. */
static struct result unpop(struct step *step)
{
    struct slice *values = NULL;
    size_t capacity = 0;
    size_t count = 0;
    for (struct slice value; message_next_item(&step->is.values, &value); values[count++] = value)
        values = memory_grow(values, &capacity, count + 1, sizeof(value));
    while (count > 0)
        push_one(step, step->is.from, values[--count]);
    free(values);
    return shaped(RESULT_NULL, 0);
}

static struct result unmove(struct step *step)
{
    struct slice value = message_first_item(step->is.values);
    if (lists_remove(step->lists, second_name(step), step->is.to == LIST_LEFT ? 1 : -1, value) > 0)
        push_one(step, step->is.from, value);
    return shaped(RESULT_NULL, 0);
}

enum result_shape operations_apply(struct operations *operations, const struct operation *operation)
{
    static const struct {
        struct result (*apply)(struct step *step);
        bool returns_values;
    } table[] = {
        [OPERATION_PUSH] = {push, false},
        [OPERATION_POP] = {pop, true},
        [OPERATION_POP_MANY] = {pop_many, true},
        [OPERATION_POP_ANY] = {pop_any, true},
        [OPERATION_MOVE] = {move, true},
        [OPERATION_REMOVE] = {remove_values, false},
        [OPERATION_LENGTH] = {length, false},
        [OPERATION_RANGE] = {range, true},
        [OPERATION_INDEX] = {index_value, true},
        [OPERATION_TRIM] = {trim, false},
        [OPERATION_DELETE] = {delete_lists, false},
        [OPERATION_EXISTS] = {exists, false},
        [OPERATION_TYPE] = {type, false},
        [OPERATION_SCAN] = {scan, true},
        [OPERATION_UNPOP] = {unpop, false},
        [OPERATION_UNMOVE] = {unmove, false},
    };
    struct step step = {
        operations, operations->lists, *operation, {.database = operation->database}, false};
    next_name(&step);
    operations->values.size = 0;

    struct result result;
    if (operation->code >= COUNT_OF(table))
        result = text(&step, RESULT_ERROR, "ERR the queue node's version lacks this command");
    else if (table[operation->code].returns_values && is_full(&step))
        result = too_large(&step);
    else
        result = table[operation->code].apply(&step);
    result.values = buffer_slice(&operations->values);
    message_put_result(&operations->results, result);
    return result.shape;
}

bool operations_took_jobs(const struct operation *operation, struct result result)
{
    return operation->code >= OPERATION_POP && operation->code <= OPERATION_MOVE &&
           result.shape != RESULT_ERROR && result.values.size > 0;
}

bool operations_put_undo(struct buffer *out, const struct operation *operation,
                         struct result result)
{
    if (!operations_took_jobs(operation, result))
        return false;

    struct operation undo = *operation;
    undo.code = operation->code == OPERATION_MOVE ? OPERATION_UNMOVE : OPERATION_UNPOP;
    undo.values = result.values;
    if (operation->code == OPERATION_POP_ANY) {
        struct slice name;
        message_next_item(&undo.values, &name);
        undo.names = (struct slice){result.values.data, result.values.size - undo.values.size};
    }
    message_put_operation(out, &undo);
    return true;
}

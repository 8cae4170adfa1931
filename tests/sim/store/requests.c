#include "tests/sim/store/requests.h"

#include <inttypes.h>

/* Reads one command's reply. */
struct reader {
    const struct sim_request *request;
    struct slice rest;
};

/* Its number, and then filling. A few are larger than a record, and than many entries. */
static void write_job(struct buffer *out, uint64_t job)
{
    size_t size = job % 29 == 0 ? 4500 : job % 7 == 0 ? 600 : job % 20;
    buffer_printf(out, "%" PRIu64 ":", job);
    memset(buffer_extend(out, size), 'a' + (int)(job % 26), size);
}

static void add_command(struct sim_request *request, const char *name, const char *key,
                        const struct slice *rest, size_t rest_count)
{
    struct slice arguments[4] = {slice_of(name), slice_of(key)};
    for (size_t i = 0; i < rest_count; i++)
        arguments[2 + i] = rest[i];
    request->flags |= request->commands.size > 0 ? REQUEST_ATOMIC : 0;
    message_put_command(&request->commands, 0, request->queue, arguments, 2 + rest_count);
}

static void add_push(struct sim_request *request)
{
    struct buffer job = {0};
    write_job(&job, history_at(request->history, request->place)->job);
    struct slice whole = buffer_slice(&job);
    struct slice number = {job.data, (size_t)((char *)memchr(job.data, ':', job.size) - job.data)};
    add_command(request, "rpush", "ledger", &number, 1);
    add_command(request, "rpush", "jobs", &whole, 1);
    buffer_fini(&job);
}

void request_begin(struct sim_request *request, const struct host *host)
{
    static const enum operation_type operations[] = {
        [REQUEST_PUSH] = OPERATION_PUSH,     [REQUEST_POP] = OPERATION_POP,
        [REQUEST_WAIT] = OPERATION_POP,      [REQUEST_PEEK] = OPERATION_PEEK,
        [REQUEST_COUNT] = OPERATION_COUNT,   [REQUEST_MEASURE] = OPERATION_MEASURE,
        [REQUEST_SURVEY] = OPERATION_MEASURE};
    const struct slice all[] = {SLICE("0"), SLICE("-1")};
    request->place = history_begin(request->history, operations[request->type], host);
    request->flags = request->type == REQUEST_WAIT ? REQUEST_MAY_BLOCK : 0;
    request->commands.size = 0;
    switch (request->type) {
    case REQUEST_PUSH:
        add_push(request);
        break;
    case REQUEST_POP:
        add_command(request, "lpop", "jobs", NULL, 0);
        break;
    case REQUEST_WAIT:
        add_command(request, "blpop", "jobs", &SLICE("0"), 1);
        break;
    case REQUEST_PEEK:
        add_command(request, "lindex", "jobs", &SLICE("0"), 1);
        break;
    case REQUEST_COUNT:
    case REQUEST_MEASURE:
        add_command(request, "llen", "ledger", NULL, 0);
        break;
    case REQUEST_SURVEY:
        add_command(request, "lrange", "ledger", all, COUNT_OF(all));
    }
    if (request->type == REQUEST_MEASURE || request->type == REQUEST_SURVEY)
        add_command(request, "llen", "jobs", NULL, 0);
}

static void expect(const struct reader *reader, bool is_right)
{
    if (!is_right)
        world_fail(reader->request->history->world, "reply: operation %zu is told %.*s",
                   reader->request->place + 1, (int)MIN(reader->rest.size, 80), reader->rest.data);
}

static struct reader next_reply(const struct sim_request *request, struct slice *replies)
{
    struct reader reader = {request, SLICE("")};
    expect(&reader, message_next_item(replies, &reader.rest));
    return reader;
}

/* The number up to `end`, which is taken too. */
static int64_t read_number(struct reader *reader, char end)
{
    const char *found = memchr(reader->rest.data, end, reader->rest.size);
    struct slice digits = {reader->rest.data, found ? (size_t)(found - reader->rest.data) : 0};
    int64_t number = 0;
    expect(reader, slice_to_integer(digits, &number) == 0);
    slice_take(&reader->rest, digits.size + 1);
    return number;
}

static int64_t read_header(struct reader *reader, char type)
{
    expect(reader, reader->rest.size > 3 && reader->rest.data[0] == type);
    slice_take(&reader->rest, 1);
    int64_t number = read_number(reader, '\r');
    slice_take(&reader->rest, 1);
    return number;
}

static uint64_t read_integer(const struct sim_request *request, struct slice *replies)
{
    struct reader reader = next_reply(request, replies);
    return (uint64_t)read_header(&reader, ':');
}

static uint64_t read_job(struct reader *reader)
{
    int64_t size = read_header(reader, '$');
    if (size < 0)
        return 0;
    struct reader start = *reader;
    struct buffer expected = {0};
    uint64_t job = (uint64_t)read_number(reader, ':');
    write_job(&expected, job);
    buffer_append(&expected, SLICE("\r\n"));
    expect(&start, slice_equal(start.rest, buffer_slice(&expected)));
    buffer_fini(&expected);
    return job;
}

static uint64_t read_pop(const struct sim_request *request, struct slice *replies)
{
    struct reader reader = next_reply(request, replies);
    if (request->type != REQUEST_WAIT)
        return read_job(&reader);
    if (read_header(&reader, '*') < 0)
        return 0;
    slice_take(&reader.rest, (size_t)read_header(&reader, '$') + 2);
    return read_job(&reader);
}

static uint64_t read_ledger(const struct sim_request *request, struct slice *replies)
{
    struct reader reader = next_reply(request, replies);
    uint64_t count = (uint64_t)read_header(&reader, '*');
    for (uint64_t place = 1; place <= count; place++) {
        read_header(&reader, '$');
        history_on_ledger(request->history, (uint64_t)read_number(&reader, '\r'), place);
        slice_take(&reader.rest, 1);
    }
    return count;
}

void request_end(struct sim_request *request, struct slice replies)
{
    struct operation *operation = history_at(request->history, request->place);
    if (request->type == REQUEST_PUSH)
        history_on_ledger(request->history, operation->job, read_integer(request, &replies));
    else if (request->type == REQUEST_SURVEY)
        operation->pushed = read_ledger(request, &replies);
    else if (request->type == REQUEST_COUNT || request->type == REQUEST_MEASURE)
        operation->pushed = read_integer(request, &replies);
    else
        operation->job = read_pop(request, &replies);
    if (request->flags & REQUEST_ATOMIC)
        operation->length = read_integer(request, &replies);
    history_end(request->history, request->place);
}

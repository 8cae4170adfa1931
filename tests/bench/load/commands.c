#include <err.h>
#include <inttypes.h>

#include "common/memory.h"
#include "tests/bench/load/modes.h"
#include "tests/bench/load/stamp.h"
#include "tests/bench/load/workers.h"

#define MAX_WORDS 16

/* Stands where the digits of a step's number will, or those of a random one. */
#define BLANK '\1'
#define RANDOM_BLANK '\2'

struct run {
    struct loop *loop;
    struct meter *meter;
    struct request pipeline;
    size_t step_size;
    size_t *blanks; /* offsets in a step */
    size_t blank_count;
    uint64_t end_ns;
    unsigned seed;
    struct workers workers;
};

struct client {
    struct connection connection;
    struct run *run;
    uint64_t sent_ns;
};

/* A payload starts with the number too. */
static void add_expanded(struct buffer *out, char character, size_t payload_size)
{
    if (character == '#' || character == '@')
        memset(buffer_extend(out, STAMP_DIGITS), BLANK, STAMP_DIGITS);
    else if (character == '?')
        memset(buffer_extend(out, STAMP_DIGITS), RANDOM_BLANK, STAMP_DIGITS);
    else
        *buffer_extend(out, 1) = character;
    if (character == '@')
        memset(buffer_extend(out, payload_size - STAMP_DIGITS), 'x', payload_size - STAMP_DIGITS);
}

static void add_command(struct request *request, const char *form, size_t payload_size)
{
    struct buffer texts[MAX_WORDS] = {0};
    struct slice words[MAX_WORDS] = {0};
    size_t count = 0;
    for (const char *next = form; *next; next += strspn(next, " "), count++) {
        if (count == MAX_WORDS)
            errx(EXIT_FAILURE, "a command has more than %d words", MAX_WORDS);
        for (; *next && *next != ' '; next++)
            add_expanded(&texts[count], *next, payload_size);
        words[count] = buffer_slice(&texts[count]);
    }
    resp_add_command(request, words, count);
    for (size_t i = 0; i < count; i++)
        buffer_fini(&texts[i]);
}

static void add_step(struct request *request, const struct options *options)
{
    for (size_t i = 0; i < options->commands.count; i++)
        add_command(request, options->commands.items[i], options->size);
}

static void prepare_pipeline(struct run *run)
{
    const struct options *options = run->loop->options;
    add_step(&run->pipeline, options);
    run->step_size = run->pipeline.bytes.size;
    for (size_t step = 1; step < options->pipeline; step++)
        add_step(&run->pipeline, options);
    if (options->after)
        add_command(&run->pipeline, options->after, options->size);

    run->blanks = memory_new_zeroed(run->step_size / STAMP_DIGITS + 1, sizeof(size_t));
    for (size_t offset = 0; offset + STAMP_DIGITS <= run->step_size; offset++) {
        if (run->pipeline.bytes.data[offset] == BLANK ||
            run->pipeline.bytes.data[offset] == RANDOM_BLANK) {
            run->blanks[run->blank_count++] = offset;
            offset += STAMP_DIGITS - 1;
        }
    }
}

static void send_unless_over(struct client *client)
{
    struct run *run = client->run;
    const struct options *options = run->loop->options;
    if (options->steps ? run->meter->sent >= options->steps : run->loop->heard_ns >= run->end_ns)
        return;

    char *step = client->connection.request.bytes.data;
    for (size_t i = 0; i < options->pipeline; i++, step += run->step_size, run->meter->sent++)
        for (size_t blank = 0; blank < run->blank_count; blank++)
            stamp_digits(step + run->blanks[blank],
                         run->pipeline.bytes.data[run->blanks[blank]] == BLANK
                             ? run->meter->sent
                             : (size_t)rand_r(&run->seed) % options->range);
    client->sent_ns = loop_now_ns();
    connection_send(&client->connection);
}

static void on_input(struct connection *connection, struct slice *input)
{
    struct client *client = CONTAINER_OF(connection, struct client, connection);
    bool was_waiting = connection->replies_due > 0;
    connection_take_replies(connection, input);
    if (was_waiting && connection->replies_due == 0) {
        client->run->meter->received += connection->loop->options->pipeline;
        meter_add_latency(client->run->meter, connection->loop->heard_ns - client->sent_ns);
        send_unless_over(client);
    }
}

static void start_workers(struct run *run)
{
    const struct options *options = run->loop->options;
    struct request request = {0};
    add_command(&request, options->worker_command, options->size);
    if (options->after)
        add_command(&request, options->after, options->size);
    workers_start(&run->workers, &request);
    buffer_fini(&request.bytes);
}

static void await_end(struct run *run)
{
    size_t due_at_rest = run->workers.count * (run->loop->options->after ? 2 : 1);
    while (run->loop->replies_due > due_at_rest || workers_backlog(&run->workers) > 0)
        if (!loop_turn(run->loop, NEVER))
            errx(EXIT_FAILURE, "%zu replies and %" PRIu64 " jobs are lost",
                 run->loop->replies_due - due_at_rest, workers_backlog(&run->workers));
}

void commands_run(struct loop *loop, struct meter *meter, mode_callback *on_done)
{
    const struct options *options = loop->options;
    struct run run = {.loop = loop, .meter = meter};
    struct client *clients = memory_new_zeroed(options->clients, sizeof(struct client));
    prepare_pipeline(&run);
    for (size_t i = 0; i < options->clients; i++)
        connection_init(&clients[i].connection, loop, i);
    workers_init(&run.workers, loop, meter);
    loop_await_replies(loop);
    if (options->workers > 0)
        start_workers(&run);

    meter_start(meter, loop);
    run.end_ns = meter->started_ns + options->milliseconds * MILLISECOND_NS;
    for (size_t i = 0; i < options->clients; i++) {
        clients[i].run = &run;
        clients[i].connection.on_input = on_input;
        connection_set_request(&clients[i].connection, &run.pipeline);
        send_unless_over(&clients[i]);
    }
    await_end(&run);
    meter_stop(meter);
    on_done(loop, meter);

    for (size_t i = 0; i < options->clients; i++)
        connection_fini(&clients[i].connection);
    workers_fini(&run.workers);
    free(clients);
    free(run.blanks);
    buffer_fini(&run.pipeline.bytes);
}

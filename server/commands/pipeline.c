#include "server/commands/pipeline.h"

#include "common/memory.h"
#include "server/commands/dispatch.h"
#include "server/commands/held_jobs.h"
#include "server/commands/rights.h"
#include "server/commands/undo.h"
#include "server/commands/watch.h"

/* A client's input waits while it has this much in line. */
#define FULL_SIZE (256 * KIB)
/* A publish travels with the commands around it, so a large one waits instead. */
#define MAX_PUBLISH_SIZE (64 * KIB)
#define UNBLOCKED "UNBLOCKED client unblocked via CLIENT UNBLOCK"

struct pipeline {
    struct store_request request;
    const struct services *services;
    struct client *client; /* NULL once it has been told that its blocking command is over */
    struct pending_reply *pending;
    struct buffer commands;
    size_t done_size;
    size_t weight;
    bool is_stalled; /* until the client has read more */
    bool has_publishes;

    /* Only the last command can block. */
    size_t blocking_size; /* zero if it does not */
    uv_timer_t *timer;
    bool can_undo;
    bool is_expired;
    bool ends_in_error; /* rather than a null, once it has expired */
    bool is_abandoned;
};

static struct pipeline *pipeline_of(struct store_request *request)
{
    return CONTAINER_OF(request, struct pipeline, request);
}

static struct slice remaining(const struct pipeline *pipeline)
{
    struct slice rest = buffer_slice(&pipeline->commands);
    slice_take(&rest, pipeline->done_size);
    return rest;
}

static bool is_at_blocking(const struct pipeline *pipeline)
{
    return pipeline->blocking_size > 0 && remaining(pipeline).size == pipeline->blocking_size;
}

/* What may stay for as long as the client pleases is held by it, and the rest is in flight. */
static void count_memory(struct pipeline *pipeline)
{
    size_t size = remaining(pipeline).size;
    bool is_held = pipeline->is_stalled || is_at_blocking(pipeline);
    store_worker_weigh(pipeline->services->store, &pipeline->weight, is_held ? 0 : size);
    if (pipeline->client)
        pipeline->client->command_memory = is_held ? size : 0;
}

/* Returns its pending reply, for the caller to complete. */
static struct pending_reply *detach(struct pipeline *pipeline)
{
    struct client *client = pipeline->client;
    if (pipeline->timer)
        uv_close((uv_handle_t *)pipeline->timer, (uv_close_cb)free);
    stats_subtract(client->set->net.stats, STAT_BLOCKED_CLIENTS, client->is_blocked);
    client->is_blocked = client->connection.reads_ahead = false;
    client->command_memory = 0;
    client->pipeline = NULL;
    pipeline->client = NULL;
    return pipeline->pending;
}

static void end(struct pipeline *pipeline)
{
    struct pending_reply *pending = pipeline->client ? detach(pipeline) : NULL;
    store_worker_weigh(pipeline->services->store, &pipeline->weight, 0);
    buffer_fini(&pipeline->commands);
    free(pipeline);
    if (pending)
        replies_complete(pending);
}

static struct invocation invocation_of(const struct pipeline *pipeline,
                                       const struct wire_command *command)
{
    const struct services *services = pipeline->services;
    const struct slice *arguments = message_split_arguments(command, &services->store->arguments);
    return (struct invocation){.client = pipeline->client,
                               .services = services,
                               .command =
                                   command_table_find(services->commands, NULL, arguments[0]),
                               .arguments = arguments,
                               .count = command->count};
}

/* Its replies go behind the pending one. */
static void run_local(struct pipeline *pipeline, const struct wire_command *command)
{
    struct invocation invocation = invocation_of(pipeline, command);
    invocation.following = &(struct slice){"", 0};
    replies_commit(pipeline->client);
    dispatch_run(&invocation);
    replies_commit(pipeline->client);
    if (batcher_is_full(pipeline->services->batcher))
        batcher_flush(pipeline->services->batcher);
}

/* Takes the first command off, and gives it `reply` unless it is local. */
static void conclude(struct pipeline *pipeline, struct slice reply)
{
    struct slice rest = remaining(pipeline);
    struct wire_command command;
    message_next_command(&rest, &command);
    pipeline->done_size = pipeline->commands.size - rest.size;
    if (!pipeline->client)
        return;
    if (command.marks & MARK_LOCAL)
        run_local(pipeline, &command);
    else if (command.marks & MARK_WATCH)
        watch_on_reply(pipeline->client, reply,
                       command.marks & MARK_MUTED
                           ? (struct reply){&pipeline->client->set->muted_reply, RESP2}
                           : replies_unmuted(pipeline->client));
    else if (!(command.marks & MARK_MUTED))
        buffer_append(replies_unmuted(pipeline->client).out, reply);
}

/* Sends the replies that conclude() has written, and ends it if nothing remains. Returns false
 * then.
 */
static bool flush(struct pipeline *pipeline)
{
    struct client *client = pipeline->client;
    struct pending_reply *done = pipeline->pending;
    if (remaining(pipeline).size == 0) {
        /* Otherwise completing it takes them, which saves a copy. */
        if (client && client->replies.last != done)
            replies_commit(client);
        end(pipeline);
        return false;
    }
    if (pipeline->done_size >= remaining(pipeline).size) {
        struct buffer kept = {0};
        buffer_append(&kept, remaining(pipeline));
        buffer_fini(&pipeline->commands);
        pipeline->commands = kept;
        pipeline->done_size = 0;
    }
    count_memory(pipeline);
    if (client) {
        pipeline->pending = replies_defer(client);
        replies_complete(done);
        connection_resume(&client->connection);
    }
    return true;
}

static void submit(struct pipeline *pipeline)
{
    pipeline->is_stalled =
        pipeline->client && !connection_await_room(&pipeline->client->connection);
    count_memory(pipeline);
    if (!pipeline->is_stalled)
        session_submit(&pipeline->services->store->session, &pipeline->request);
}

/* Gives `error` to each command, but perhaps for one that blocks. Returns as flush() does. */
static bool refuse(struct pipeline *pipeline, const char *error, bool spares_blocking)
{
    struct buffer reply = {0};
    reply_error((struct reply){&reply, RESP2}, "%s", error);
    while (remaining(pipeline).size > 0 && !(spares_blocking && is_at_blocking(pipeline))) {
        struct slice rest = remaining(pipeline);
        struct wire_command command;
        message_next_command(&rest, &command);
        client_count(pipeline->client, STAT_REFUSED_QUEUE, !(command.marks & MARK_LOCAL));
        conclude(pipeline, buffer_slice(&reply));
    }
    buffer_fini(&reply);
    return flush(pipeline);
}

static bool fill(struct store_request *request, struct wire_request *wire)
{
    struct pipeline *pipeline = pipeline_of(request);
    struct client *client = pipeline->client;
    if (!client || (is_at_blocking(pipeline) && pipeline->is_abandoned &&
                    (request->was_delayed || !connection_is_sending(&client->connection)))) {
        if (client)
            client_finish(client);
        end(pipeline);
        return false;
    }
    if (request->was_delayed && store_worker_has_given_up(client))
        return refuse(pipeline, STORE_WORKER_GIVEN_UP, false);
    store_worker_describe(client, wire);
    wire->commands = remaining(pipeline);
    if (pipeline->blocking_size > 0 && !pipeline->is_expired && !pipeline->is_abandoned)
        wire->flags |= REQUEST_MAY_BLOCK;
    return true;
}

/* A job that has come for a client that no longer waits goes back. Returns false then. */
static bool conclude_blocking(struct pipeline *pipeline, unsigned flags, struct slice reply)
{
    struct client *client = pipeline->client;
    bool is_unwanted = !client || !connection_is_sending(&client->connection) ||
                       (pipeline->is_abandoned && flags & (RESPONSE_WOKEN | RESPONSE_TIMED_OUT));
    if (is_unwanted && !(flags & RESPONSE_TIMED_OUT) && pipeline->can_undo)
        undo_submit(pipeline->services->store, remaining(pipeline), reply);
    if (flags & RESPONSE_TIMED_OUT && pipeline->ends_in_error)
        reply = SLICE("-" UNBLOCKED "\r\n");
    conclude(pipeline, is_unwanted ? SLICE("") : reply);
    /* As in Redis, what it sent behind that command is never run. */
    if (is_unwanted && client)
        client_finish(client);
    return !is_unwanted;
}

/* The job, which ends at `job_end`, is written before the store hears of it. */
static void confirm_job(struct client *client, const struct wire_response *response,
                        struct slice job, uint64_t job_end)
{
    net_write_replies(&client->set->net);
    if (connection_transmitted(&client->connection) < job_end)
        held_jobs_add(client, response, job, job_end);
    undo_prevent(services_of(client)->store);
}

static void on_response(struct store_request *request, const struct wire_response *response)
{
    struct pipeline *pipeline = pipeline_of(request);
    struct client *client = pipeline->client;
    store_worker_count(pipeline->services->store, response->counts);
    struct slice replies = response->replies, job = SLICE("");
    for (struct slice reply; remaining(pipeline).size > 0 && message_next_item(&replies, &reply);) {
        if (!is_at_blocking(pipeline))
            conclude(pipeline, reply);
        else if (conclude_blocking(pipeline, response->flags, reply) && response->pop.size > 0)
            job = reply;
    }
    uint64_t job_end =
        job.size > 0 ? connection_sent(&client->connection) + client->set->reply.size : 0;
    if (response->blocked_command.size > 0 && is_at_blocking(pipeline)) {
        pipeline->commands.size = pipeline->done_size;
        pipeline->blocking_size = response->blocked_command.size;
        buffer_append(&pipeline->commands, response->blocked_command);
    }
    if (flush(pipeline) && !(response->flags & RESPONSE_BLOCKED))
        submit(pipeline);
    if (job.size > 0)
        confirm_job(client, response, job, job_end);
}

/* Only the blocking command is left. If that has been sent, it stays to return any job. */
static void stop_blocking(struct pipeline *pipeline, const char *error)
{
    struct client *client = pipeline->client;
    struct reply reply = replies_unmuted(client);
    struct slice rest = remaining(pipeline);
    struct wire_command command;
    message_next_command(&rest, &command);
    bool is_heard = !(command.marks & MARK_MUTED) && !pipeline->is_abandoned;
    if (is_heard && (error || pipeline->ends_in_error))
        reply_error(reply, "%s", error ? error : UNBLOCKED);
    else if (is_heard)
        reply_null_array(reply);
    if (pipeline->is_abandoned)
        client_finish(client);
    if (pipeline->request.number == 0) {
        session_withdraw(&pipeline->request);
        end(pipeline);
    } else {
        session_cancel(&pipeline->services->store->session, &pipeline->request);
        replies_complete(detach(pipeline));
    }
}

static void on_outage(struct store_request *request, const struct outage *outage)
{
    struct pipeline *pipeline = pipeline_of(request);
    struct client *client = pipeline->client;
    if (!client)
        return;
    if (is_at_blocking(pipeline)) {
        /* One that a leader has had may have taken a job, which the next leader will tell. */
        bool can_time_out = pipeline->is_expired && (request->number == 0 || outage->is_overdue);
        if (outage->is_final || can_time_out || pipeline->is_abandoned)
            stop_blocking(pipeline, outage->is_final ? outage->error : NULL);
    } else if (request->number != 0) {
        if (outage->is_overdue) {
            store_worker_cut(client);
            session_cancel(&pipeline->services->store->session, request);
            replies_complete(detach(pipeline));
            store_worker_weigh(pipeline->services->store, &pipeline->weight, 0);
        }
    } else if (outage->is_final || outage->is_overdue || store_worker_has_given_up(client)) {
        session_withdraw(request);
        if (refuse(pipeline, outage->error, true))
            submit(pipeline);
    }
}

static void on_lost(struct store_request *request)
{
    if (pipeline_of(request)->client)
        store_worker_cut(pipeline_of(request)->client);
    end(pipeline_of(request));
}

static void expire(struct pipeline *pipeline)
{
    pipeline->is_expired = true;
    session_cancel(&pipeline->services->store->session, &pipeline->request);
}

static void on_timeout(uv_timer_t *timer)
{
    expire(timer->data);
}

bool pipeline_unblock(struct client *client, bool with_error)
{
    if (!client->is_blocked || client->pipeline->is_expired)
        return false;
    client->pipeline->ends_in_error = with_error;
    expire(client->pipeline);
    return true;
}

/* A timeout that is not valid is for the handler to report. */
static void begin_blocking(struct pipeline *pipeline, const struct invocation *invocation,
                           size_t size)
{
    struct client *client = pipeline->client;
    uint64_t timeout_ms;
    if (!invocation->command->find_timeout(invocation->arguments, invocation->count, &timeout_ms))
        return;
    pipeline->can_undo = invocation->command->store.undo != NULL;
    pipeline->blocking_size = size;
    pipeline->is_abandoned = client->connection.has_hung_up;
    /* Its close may be behind any amount of further input. */
    client->is_blocked = client->connection.reads_ahead = true;
    client_count(client, STAT_BLOCKED_CLIENTS, 1);
    if (timeout_ms == 0)
        return;
    uv_loop_t *loop = &client->set->net.loop->uv;
    pipeline->timer = NEW(uv_timer_t);
    uv_timer_init(loop, pipeline->timer);
    pipeline->timer->data = pipeline;
    /* The loop's time is rounded down, and as old as its turn. */
    uv_update_time(loop);
    uv_timer_start(pipeline->timer, on_timeout, timeout_ms + 1, 0);
}

void pipeline_add(const struct invocation *invocation)
{
    static const struct request_handlers handlers = {fill, on_response, on_outage, on_lost};
    struct client *client = invocation->client;
    unsigned flags = invocation->command->flags;
    if (command_is_in_exec(invocation)) {
        message_put_command(invocation->store_commands, 0, client->database, invocation->arguments,
                            invocation->count);
        return;
    }
    if (!client->pipeline) {
        client->pipeline = NEW(struct pipeline);
        *client->pipeline = (struct pipeline){.request.handlers = &handlers,
                                              .services = invocation->services,
                                              .client = client,
                                              .pending = replies_defer(client)};
        session_submit(&invocation->services->store->session, &client->pipeline->request);
    }
    struct pipeline *pipeline = client->pipeline;
    size_t size = pipeline->commands.size;
    pipeline->has_publishes |= flags & COMMAND_PUBLISHES;
    message_put_command(&pipeline->commands,
                        (flags & COMMAND_STORE ? 0 : MARK_LOCAL) |
                            (flags & COMMAND_WATCHES ? MARK_WATCH : 0) |
                            (replies_are_muted(client) ? MARK_MUTED : 0),
                        client->database, invocation->arguments, invocation->count);
    if (invocation->command->find_timeout)
        begin_blocking(pipeline, invocation, pipeline->commands.size - size);
    count_memory(pipeline);
}

bool pipeline_admits(const struct invocation *invocation)
{
    const struct pipeline *pipeline = invocation->client->pipeline;
    unsigned flags = invocation->command->flags;
    if (pipeline->blocking_size > 0 || pipeline->is_stalled ||
        remaining(pipeline).size >= FULL_SIZE)
        return false;
    /* A script's messages would overtake them, and a job would wait behind their replies. */
    if (pipeline->has_publishes &&
        (invocation->command->right == RIGHT_SCRIPT || invocation->command->find_timeout))
        return false;
    return flags & COMMAND_STORE ||
           (flags & COMMAND_PUBLISHES && invocation->arguments[2].size <= MAX_PUBLISH_SIZE);
}

void pipeline_on_room(struct client *client)
{
    if (client->pipeline && client->pipeline->is_stalled)
        submit(client->pipeline);
}

void pipeline_on_leave(struct client *client)
{
    struct pipeline *pipeline = client->pipeline;
    if (pipeline && pipeline->blocking_size > 0 && !pipeline->is_abandoned) {
        pipeline->is_abandoned = true;
        session_cancel(&pipeline->services->store->session, &pipeline->request);
    }
    pipeline_on_room(client);
}

bool pipeline_may_block(const struct client *client, const struct user *user)
{
    if (!client->is_blocked)
        return true;
    struct slice last = buffer_slice(&client->pipeline->commands);
    slice_take(&last, last.size - client->pipeline->blocking_size);
    struct wire_command command;
    message_next_command(&last, &command);
    struct invocation invocation = invocation_of(client->pipeline, &command);
    return rights_allow_command(&invocation, user);
}

#include "server/store/execute.h"

#include <errno.h>

#include "common/memory.h"
#include "server/store/disk/store_space.h"
#include "server/store/kept_responses.h"
#include "server/store/keys/watch.h"

/* A request gives way after so much. The first is in the units of keyspace_work(), and a command
 * counts as one more. The second also bounds what is sent to a client that is not reading. */
#define REQUEST_WORK 8192
#define REQUEST_REPLY_SIZE (256 * KIB)
#define TURN_REPLY_SIZE (4 * MIB)
#define TURN_CHANGED_SIZE (2 * MIB)
/* A transaction that adds more than this is no mere acknowledgement. */
#define MAX_DRAINING_COST (80 * KIB)
#define MAX_WOKEN_REPLY_SIZE (8 * TURN_REPLY_SIZE)

struct execution {
    struct server *server;
    struct server_request *request;
    struct buffer *replies;
    struct wire_response response;
    struct buffer blocked_command;
    size_t count; /* of its replies */
    bool is_kept;
    const char *shortage;
    bool may_write; /* a transaction, so that even its first replies may be kept */
};

enum verdict {
    VERDICT_REPLIED,
    VERDICT_BLOCKED,
    VERDICT_NEEDS_ROOM,
};

bool execute_should_commit(struct server *server)
{
    return server->gathered_size + server->publications.open.size >= TURN_REPLY_SIZE ||
           server->keyspace->nodes.changed_size >= TURN_CHANGED_SIZE ||
           store_space_is_tight(records_space(server->keyspace->records));
}

static struct store_call begin_call(struct execution *execution, const struct wire_command *command)
{
    struct server *server = execution->server;
    const struct wire_request *request = &execution->request->is;
    return (struct store_call){
        .keyspace = server->keyspace,
        .arguments = message_split_arguments(command, &server->arguments),
        .count = command->count,
        .database = command->database % KEY_DATABASE_COUNT,
        .reply = {execution->replies, request->flags & REQUEST_RESP3 ? RESP3 : RESP2},
        .counts = &execution->response.counts,
        .commands = server->options.commands,
        .interpreter = server->options.interpreter,
        .messages = &server->publications.open,
        .request = request,
        .wire = command,
        .room = &server->room,
        .blocked_command = &execution->blocked_command,
    };
}

static const struct store_command *find_command(const struct server *server,
                                                const struct store_call *call)
{
    const struct server_options *options = &server->options;
    size_t count = call->count - (call->request->flags & REQUEST_UNDO ? 1 : 0);
    return call->arguments && count > 0
               ? options->find_command(options->commands, call->arguments, count)
               : NULL;
}

/* Returns -EAGAIN if what has gone lately may yet leave enough, which takes a checkpoint. */
static int check_room(const struct execution *execution, size_t cost, bool drains)
{
    struct records *records = execution->server->keyspace->records;
    int result = cost == 0 ? 0
                           : (drains ? store_space_check_exceed
                                     : store_space_check_add)(records_space(records), cost);
    return result < 0 && (!execution->request->has_waited_for_room || garbage_exists(records))
               ? -EAGAIN
               : result;
}

/* The larger it is, the sooner it is refused, which leaves room for the usual ones. */
static bool has_room_to_block(const struct server *server, size_t cost)
{
    const struct budget *budget = server->options.budget;
    return !budget || server->blocked.memory + 16 * cost <= budget->limit / 4;
}

static enum verdict block(struct execution *execution, const struct store_call *call, size_t size)
{
    struct server *server = execution->server;
    struct server_request *request = execution->request;
    size_t cost = blocked_cost(call->blocking.count, size);
    if (!(request->is.flags & REQUEST_MAY_BLOCK)) {
        execution->response.flags |= RESPONSE_TIMED_OUT;
        reply_null_array(call->reply);
        return VERDICT_REPLIED;
    }
    if (!request->waiter && !has_room_to_block(server, cost)) {
        call->counts->refused++;
        reply_error(call->reply, "OOM there is no room for it to wait within max-client-memory");
        return VERDICT_REPLIED;
    }
    if (!request->waiter) {
        request->waiter =
            blocked_add(&server->blocked, request, call->database, &call->blocking, cost);
        request->waiter->is_absent = sessions_is_absent(server, request->session);
    }
    return VERDICT_BLOCKED;
}

static enum verdict run_handler(struct execution *execution, const struct wire_command *wire)
{
    struct store_call call = begin_call(execution, wire);
    const struct store_command *command = call.command = find_command(execution->server, &call);
    unsigned flags = call.request->flags;
    store_handler *handler = !command ? NULL : flags & REQUEST_UNDO ? command->undo : command->run;
    if (!handler) {
        call_fail(&call, "the queue node's version lacks this command");
        return VERDICT_REPLIED;
    }
    if (flags & REQUEST_UNREAD && command->flags & STORE_READS)
        return VERDICT_REPLIED;
    int room = flags & REQUEST_ATOMIC ? 0 : check_room(execution, call_growth_cost(&call), false);
    if (room == -EAGAIN)
        return VERDICT_NEEDS_ROOM;
    if (room < 0) {
        call.counts->refused++;
        reply_error(call.reply, "%s", call_explain_no_room(room));
        return VERDICT_REPLIED;
    }

    uint64_t changes = call.keyspace->change_count;
    call.is_kept = execution->is_kept || execution->may_write || !(command->flags & STORE_READS);
    call.earlier_shortage = execution->shortage;
    size_t messages_size = call.messages->size;
    call_run(&call, handler);
    if (call.messages->size > messages_size) {
        kept_responses_reserve(call.keyspace->records, call.messages->size - messages_size);
        execution->is_kept = true;
    }
    if (call.shortage && flags & REQUEST_ATOMIC)
        execution->shortage = call.shortage;
    bool has_changed = call.keyspace->change_count != changes;
    execution->is_kept |= has_changed;
    /* It is the last of its request. The only copy would have to sync twice for each job. */
    if (has_changed && command->flags & STORE_POPS && !(flags & (REQUEST_ATOMIC | REQUEST_UNDO)) &&
        call.blocking.count == 0 && execution->server->options.propose)
        execution->response.pop = call.request->commands;
    keyspace_settle(call.keyspace);
    return call.blocking.count > 0 ? block(execution, &call, wire->arguments.size)
                                   : VERDICT_REPLIED;
}

/* Takes the command off the request, if it is replied to. There must be one. */
static enum verdict run_next(struct execution *execution)
{
    struct slice rest = execution->request->is.commands;
    struct wire_command command;
    size_t size = execution->replies->size;
    size_t begin = encode_begin(execution->replies);
    bool is_ours = message_next_command(&rest, &command) && !(command.marks & MARK_LOCAL);
    enum verdict verdict = is_ours ? run_handler(execution, &command) : VERDICT_REPLIED;
    if (verdict != VERDICT_REPLIED) {
        execution->replies->size = size;
        return verdict;
    }
    encode_end(execution->replies, begin);
    execution->request->is.commands = rest;
    execution->count++;
    return verdict;
}

static struct execution begin(struct server *server, struct server_request *request,
                              struct buffer *replies)
{
    replies->size = 0;
    return (struct execution){
        server, request, replies,
        .response = {.number = request->is.number, .flags = request->waiter ? RESPONSE_WOKEN : 0}};
}

static void respond(struct execution *execution)
{
    execution->response.replies = buffer_slice(execution->replies);
    sessions_respond(execution->server, execution->request->session, &execution->response,
                     execution->is_kept);
}

static void finish(struct execution *execution)
{
    respond(execution);
    buffer_fini(&execution->blocked_command);
    sessions_free_request(execution->server, execution->request);
}

void execute_woken(struct server *server)
{
    struct blocked *blocked = &server->blocked;
    while (server->gathered_size < MAX_WOKEN_REPLY_SIZE && !list_is_empty(&blocked->ready) &&
           !store_space_is_tight(records_space(server->keyspace->records))) {
        keyspace_settle(server->keyspace);
        const struct key *key = keyspace_find(server->keyspace, blocked_ready_key(blocked));
        struct waiter *waiter = blocked_next(blocked, key->record.type);
        if (!waiter)
            continue;
        struct execution execution = begin(server, waiter->request, &server->woken_replies);
        if (run_next(&execution) == VERDICT_REPLIED)
            finish(&execution);
        else
            blocked_on_nothing(blocked, waiter);
    }
}

static void defer(struct server *server, struct server_request *request)
{
    request->has_waited_for_room = true;
    list_append(&server->deferred, &request->link);
}

static void finish_atomic(struct execution *execution)
{
    struct server *server = execution->server;
    uint64_t changes = server->keyspace->change_count;
    watch_release(server->keyspace, execution->request->is.watches);
    execution->is_kept |= server->keyspace->change_count != changes;
    finish(execution);
    execute_woken(server);
}

static void execute_atomic(struct execution *execution)
{
    struct server_request *request = execution->request;
    if (!watch_holds(execution->server->keyspace, request->is.watches)) {
        execution->response.flags |= RESPONSE_ABORTED;
        finish_atomic(execution);
        return;
    }
    size_t cost = 0;
    bool drains = false;
    struct wire_command command;
    for (struct slice rest = request->is.commands; message_next_command(&rest, &command);) {
        struct store_call call = begin_call(execution, &command);
        const struct store_command *found = call.command = find_command(execution->server, &call);
        cost += call_growth_cost(&call);
        execution->may_write |= found && !(found->flags & STORE_READS);
        drains |= found && found->flags & STORE_DRAINS;
    }
    int room = check_room(execution, cost, drains && cost <= MAX_DRAINING_COST);
    if (room == -EAGAIN) {
        defer(execution->server, request);
        return;
    }
    if (room < 0) {
        execution->response.flags |= RESPONSE_REFUSED;
        execution->response.counts.refused++;
        encode_bytes(execution->replies, slice_of(call_explain_no_room(room)));
    }
    while (room == 0 && request->is.commands.size > 0)
        run_next(execution);
    finish_atomic(execution);
}

static void stay_blocked(struct execution *execution)
{
    struct server_request *request = execution->request;
    /* Kept, since the next response will be, and must not arrive without it. */
    execution->is_kept = true;
    execution->response.flags |= RESPONSE_BLOCKED;
    execution->response.blocked_command = buffer_slice(&execution->blocked_command);
    bool is_rewritten = execution->blocked_command.size > 0;
    if (execution->count > 0 || is_rewritten)
        respond(execution);
    /* Or it would pin the whole message that it came in. */
    struct blob *command = is_rewritten ? blob_from_buffer(&execution->blocked_command)
                                        : blob_copy(request->is.commands);
    blob_unref(request->blob);
    request->blob = command;
    request->is.commands = command->bytes;
    request->is.globs = request->is.channel_globs = request->is.watches = SLICE("");
}

static void execute_in_order(struct execution *execution)
{
    struct server *server = execution->server;
    uint64_t work = keyspace_work(server->keyspace) + REQUEST_WORK;
    enum verdict verdict = VERDICT_REPLIED;
    while (verdict == VERDICT_REPLIED && execution->request->is.commands.size > 0) {
        verdict = run_next(execution);
        if (verdict == VERDICT_REPLIED && !list_is_empty(&server->blocked.ready))
            execute_woken(server);
        if (keyspace_work(server->keyspace) + execution->count >= work ||
            execution->replies->size >= REQUEST_REPLY_SIZE || execute_should_commit(server))
            break;
    }
    if (verdict == VERDICT_BLOCKED)
        stay_blocked(execution);
    else if (verdict == VERDICT_NEEDS_ROOM && execution->count == 0)
        defer(server, execution->request);
    else
        finish(execution);
}

/* It takes nothing, even if a job has come in this turn: its client may have gone. */
static void time_out(struct execution *execution)
{
    size_t begin = encode_begin(execution->replies);
    reply_null_array(begin_call(execution, &(struct wire_command){0}).reply);
    encode_end(execution->replies, begin);
    execution->response.flags |= RESPONSE_TIMED_OUT;
    finish(execution);
}

static void undo_pop(struct server *server, const struct wire_response *response)
{
    struct slice job = SLICE("");
    for (struct slice rest = response->replies, reply; message_next_item(&rest, &reply);)
        job = reply;
    struct buffer command = {0};
    message_put_undo(&command, response->pop, job);
    struct server_request request = {
        .is = {.flags = REQUEST_UNDO, .commands = buffer_slice(&command)}};
    struct execution execution = begin(server, &request, &server->woken_replies);
    run_next(&execution);
    buffer_fini(&command);
}

static int compare_latest_first(const void *a, const void *b)
{
    uint64_t a_number = ((const struct wire_response *)a)->number;
    uint64_t b_number = ((const struct wire_response *)b)->number;
    return (a_number < b_number) - (a_number > b_number);
}

/* The last that was asked for goes back first, which restores their order. */
size_t execute_return_jobs(struct server *server, uint64_t session, uint64_t after, uint64_t last)
{
    struct buffer responses = {0};
    while (kept_responses_next(server->keyspace->records, session, &after, last, &responses))
        continue;
    struct wire_response *pops = NULL;
    size_t count = 0, capacity = 0;
    struct slice rest = buffer_slice(&responses);
    for (struct wire_response response; message_next_response(&rest, &response);) {
        if (response.pop.size == 0)
            continue;
        pops = memory_grow(pops, &capacity, count + 1, sizeof(response));
        pops[count++] = response;
    }
    if (pops)
        qsort(pops, count, sizeof(*pops), compare_latest_first);
    for (size_t i = 0; i < count; i++)
        undo_pop(server, &pops[i]);
    free(pops);
    buffer_fini(&responses);
    return count;
}

static void execute_for_held_job(struct execution *execution)
{
    const struct wire_request *request = &execution->request->is;
    struct records *records = execution->server->keyspace->records;
    uint64_t session = execution->request->session->head.session;
    struct slice contents = request->commands;
    struct wire_response held = {.number = decode_u64(&(struct decoder){.rest = contents})};
    if (request->flags & REQUEST_HOLD)
        message_next_response(&contents, &held);
    uint64_t before = KEPT_MAX_SERIAL + held.number % KEPT_MAX_SERIAL;
    if (request->flags & REQUEST_RETURN)
        execute_return_jobs(execution->server, session, before, before + 1);
    kept_responses_delete(records, session, before, before + 1);
    if (request->flags & REQUEST_HOLD) {
        kept_responses_reserve(records, request->commands.size);
        kept_responses_put(records, session, before + 1, request->commands);
    }
    execution->is_kept = true;
    finish(execution);
}

void execute_request(struct server *server, struct server_request *request)
{
    struct execution execution = begin(server, request, &server->replies);
    if (request->waiter)
        time_out(&execution);
    else if (request->is.flags & (REQUEST_HOLD | REQUEST_RELEASE | REQUEST_RETURN))
        execute_for_held_job(&execution);
    else if (request->is.flags & REQUEST_ATOMIC)
        execute_atomic(&execution);
    else
        execute_in_order(&execution);
}

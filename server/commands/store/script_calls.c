#include "server/commands/store/script_calls.h"

#include "common/clock.h"
#include "server/commands/script_messages.h"
#include "server/store/disk/store_space.h"
#include "server/store/keys/savepoint.h"

#define MAX_MESSAGES_SIZE (64 * MIB)

struct script {
    struct script_run run;
    const struct store_call *call;
    struct wire_request request; /* its caller's, as a transaction, so that nothing blocks */
    unsigned database;
    struct savepoint savepoint;
    struct buffer messages;
};

static bool has_written(const struct script *script)
{
    return script->call->keyspace->change_count != script->savepoint.change_count;
}

static void publish(struct script *script, struct store_call *call, const struct command *command)
{
    if (!call_may_publish(call, call->arguments[1])) {
        reply_error(call->reply, "NOPERM No permissions to access a channel");
    } else if (script->messages.size + call->arguments[2].size > MAX_MESSAGES_SIZE) {
        call_fail(call, "the script's messages are over the limit of 64 MiB");
    } else {
        script_messages_add(&script->messages, command->kind, call->arguments[1],
                            call->arguments[2]);
        reply_integer(call->reply, 0);
    }
}

static void select_database(struct script *script, const struct store_call *call)
{
    int64_t index;
    if (!call_integer(call, 1, &index))
        return;
    if (index < 0 || index >= KEY_DATABASE_COUNT) {
        call_fail(call, "DB index is out of range");
        return;
    }
    script->database = (unsigned)index;
    call_reply_ok(call);
}

static bool check_rights(const struct store_call *call, const struct invocation *invocation)
{
    struct name_indexes names = command_names(invocation);
    bool is_allowed =
        invocation->command->right != RIGHT_ADMIN || call->request->flags & REQUEST_ADMIN;
    for (size_t i = names.first; i < names.end; i += names.step)
        is_allowed &= call_may_show(call, call->arguments[i]);
    if (!is_allowed)
        reply_error(call->reply, "NOPERM No permissions to %s",
                    names.first > 0 ? "access a key" : "run this command");
    return is_allowed;
}

/* As in Redis, a script that has begun to write is not refused for room. One that has begun by
 * taking work must be able to finish it. Returns NULL, or the error that stops it. */
static const char *run_handler(struct script *script, struct store_call *call)
{
    struct store_space *space = records_space(call->keyspace->records);
    bool is_first = !has_written(script);
    size_t cost = call_growth_cost(call);
    int room =
        cost == 0 ? 0 : (is_first ? store_space_check_add : store_space_check_exceed)(space, cost);
    if (room == 0 && !(call->command->flags & STORE_READS) && store_space_is_tight(space) &&
        !is_first)
        room = store_space_check_borrow(space, 0);
    if (room < 0) {
        call->counts->refused++;
        reply_error(call->reply, "%s", call_explain_no_room(room));
        return is_first ? NULL : call_explain_no_room(room);
    }
    call_run(call, call->command->run);
    keyspace_settle(call->keyspace);
    return NULL;
}

/* Returns NULL, or why a script cannot run it. */
static const char *find_command(const struct script *script, struct invocation *invocation)
{
    const struct command *command = invocation->command =
        command_table_resolve(script->call->commands, invocation->arguments, invocation->count);
    if (!command)
        return "Unknown Redis command called from script";
    if (!command_fits_arity(command, invocation->count))
        return "Wrong number of args calling Redis command from script";
    if (command->flags & COMMAND_NO_SCRIPT ||
        !(command->store.run || command->flags & (COMMAND_PUBLISHES | COMMAND_STORE_STATE)))
        return "This Redis command is not allowed from script";
    if (!command_names_fit(invocation))
        return "a name is over the limit of 4096 bytes";
    size_t limit = interpreter_limits(script->call->interpreter)->message_size;
    for (size_t i = 0; i < invocation->count; i++)
        if (invocation->arguments[i].size > limit)
            return "an argument is over max-message-size";
    bool writes = command->flags & COMMAND_PUBLISHES ||
                  (command->store.run && !(command->store.flags & STORE_READS));
    return writes && (script->call->command->flags & STORE_READS || script->run.has_no_writes_flag)
               ? "Write commands are not allowed from read-only scripts."
               : NULL;
}

static const char *on_call(struct script_run *run, const struct slice *arguments, size_t count,
                           struct reply reply)
{
    struct script *script = CONTAINER_OF(run, struct script, run);
    struct invocation invocation = {.arguments = arguments, .count = count};
    const char *refusal = find_command(script, &invocation), *stop = NULL;
    struct store_call call = {.keyspace = script->call->keyspace,
                              .command = refusal ? NULL : &invocation.command->store,
                              .arguments = arguments,
                              .count = count,
                              .database = script->database,
                              .reply = reply,
                              .counts = script->call->counts,
                              .request = &script->request,
                              .room = script->call->room};
    if (refusal)
        call_fail(&call, refusal);
    else if (invocation.command->flags & COMMAND_PUBLISHES)
        publish(script, &call, invocation.command);
    else if (invocation.command->flags & COMMAND_STORE_STATE)
        select_database(script, &call);
    else if (check_rights(&call, &invocation))
        stop = run_handler(script, &call);
    run->held_size = savepoint_size(&script->savepoint) + script->messages.size;
    return stop;
}

void script_run_in_store(struct store_call *call, const struct script_digest *digest,
                         size_t key_count)
{
    struct keyspace *keyspace = call->keyspace;
    struct job_counts counts = *call->counts;
    struct buffer reply = {0};
    struct script script = {.run = {.digest = *digest,
                                    .keys = call->arguments + 3,
                                    .key_count = key_count,
                                    .argument_count = call->count - 3 - key_count,
                                    .seed = keyspace_random(keyspace, UINT64_MAX),
                                    .reply = {&reply, call->reply.protocol},
                                    .call = on_call},
                            .call = call,
                            .request = *call->request,
                            .database = call->database};
    uint64_t started_us = clock_now_us();
    script.request.flags |= REQUEST_ATOMIC;
    savepoint_begin(&script.savepoint, keyspace);
    bool is_done = interpreter_run(call->interpreter, &script.run);
    if (is_done && call_has_room(call, reply.size + script.messages.size)) {
        savepoint_release(&script.savepoint);
        if (call->request->flags & REQUEST_OWN_MESSAGES)
            script_messages_put(call->reply.out, buffer_slice(&script.messages));
        else
            buffer_append(call->messages, buffer_slice(&script.messages));
    } else {
        savepoint_roll_back(&script.savepoint);
        call->counts->pushed = counts.pushed;
        call->counts->popped = counts.popped;
    }
    buffer_append(call->reply.out, buffer_slice(&reply));
    keyspace_add_work(keyspace, clock_now_us() - started_us);
    buffer_fini(&reply);
    buffer_fini(&script.messages);
}

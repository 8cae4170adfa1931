#include "server/commands/store/scripts.h"

#include <ctype.h>

#include "common/clock.h"
#include "server/commands/catalog.h"
#include "server/commands/store/script_cache.h"
#include "server/commands/store/script_calls.h"
#include "server/store/disk/store_space.h"
#include "server/store/keys/item.h"

/* Anything of another length becomes the empty one, which no script has. */
static struct script_digest parse_digest(struct slice text)
{
    struct script_digest digest = {0};
    for (size_t i = 0; text.size == SCRIPT_DIGEST_SIZE && i < text.size; i++)
        digest.text[i] = (char)tolower((unsigned char)text.data[i]);
    return digest;
}

static bool parse_key_count(const struct store_call *call, int64_t *count)
{
    if (!call_integer(call, 2, count))
        return false;
    if (*count > (int64_t)call->count - 3)
        return call_fail(call, "Number of keys can't be greater than number of args");
    return *count >= 0 || call_fail(call, "Number of keys can't be negative");
}

static bool compile(const struct store_call *call, const struct script_digest *digest,
                    struct slice source)
{
    if (interpreter_has(call->interpreter, digest))
        return true;
    uint64_t started_us = clock_now_us();
    bool is_done = interpreter_compile(call->interpreter, digest, source, call->reply);
    keyspace_add_work(call->keyspace, clock_now_us() - started_us);
    return is_done;
}

/* If the store is full it still runs, and is not remembered. */
static void eval_command(struct store_call *call)
{
    struct slice source = call->arguments[1];
    struct script_digest digest = script_digest_of(source);
    int64_t key_count;
    if (!parse_key_count(call, &key_count) || !compile(call, &digest, source))
        return;
    if (!script_cache_get(call->keyspace, &digest, NULL) &&
        store_space_check_exceed(records_space(call->keyspace->records), item_cost(source.size)) ==
            0)
        script_cache_add(call->keyspace, SCRIPT_EVALUATED, &digest, source);
    script_run_in_store(call, &digest, (size_t)key_count);
}

static void evalsha_command(struct store_call *call)
{
    struct script_digest digest = parse_digest(call->arguments[1]);
    struct slice source = SLICE("");
    int64_t key_count;
    if (!parse_key_count(call, &key_count))
        return;
    bool is_known = script_cache_get(call->keyspace, &digest, NULL);
    if (is_known && !interpreter_has(call->interpreter, &digest))
        is_known = script_cache_get(call->keyspace, &digest, &source);
    if (!is_known)
        reply_error(call->reply, "NOSCRIPT No matching script. Please use EVAL.");
    else if (compile(call, &digest, source))
        script_run_in_store(call, &digest, (size_t)key_count);
}

static void script_load_command(struct store_call *call)
{
    struct slice source = call->arguments[2];
    struct script_digest digest = script_digest_of(source);
    if (!compile(call, &digest, source) ||
        (!script_cache_get(call->keyspace, &digest, NULL) && !call_may_exceed(call, source.size)))
        return;
    script_cache_add(call->keyspace, SCRIPT_LOADED, &digest, source);
    reply_string(call->reply, digest.text);
}

static void script_exists_command(struct store_call *call)
{
    reply_array(call->reply, call->count - 2);
    for (size_t i = 2; i < call->count; i++) {
        struct script_digest digest = parse_digest(call->arguments[i]);
        reply_integer(call->reply, script_cache_get(call->keyspace, &digest, NULL));
    }
}

static void script_flush_command(struct store_call *call)
{
    if (!call_ends_as_flush(call, 2)) {
        call_fail(call, "SCRIPT FLUSH only support SYNC|ASYNC option");
        return;
    }
    script_cache_flush(call->keyspace);
    call_reply_ok(call);
}

static uint32_t kill_script(void *interpreter, const struct record *record UNUSED,
                            const struct batch_run *run UNUSED)
{
    return interpreter_kill(interpreter);
}

void scripts_add_functions(struct function_table *table, struct interpreter *interpreter)
{
    static const struct function kill = {FUNCTIONS_OF_SCRIPTS, 0, .run = kill_script};
    function_table_add(table, &kill, 1, interpreter);
}

static void reply_killed(struct reply reply, const struct call_result *call)
{
    if (batch_result_counts(call->result)[call->first] > 0)
        reply_status(reply, "OK");
    else
        reply_error(reply, "NOTBUSY No scripts in execution right now.");
}

/* It cannot go through the store, which is busy with the script. */
static void script_kill_command(const struct invocation *invocation)
{
    struct batcher *batcher = invocation->services->batcher;
    batcher_add(batcher, &(struct record){.function = FUNCTIONS_OF_SCRIPTS});
    batcher_await(batcher, invocation->client, reply_killed);
}

#define SCRIPT(run_, flags_, right_)                                                   \
    pipeline_add, COMMAND_STORE | COMMAND_NO_SCRIPT, .store = {run_, flags_, 0, NULL}, \
                                                     .right = (right_)
#define RUNS(what, summary) DOC("scripting", what " numkeys [key...] [arg...]", summary)

// clang-format off
const struct command scripts_commands[] = {
    {"eval", -3, SCRIPT(eval_command, 0, RIGHT_SCRIPT), RUNS("script", "Runs a Lua script.")},
    {"eval_ro", -3, SCRIPT(eval_command, STORE_READS, RIGHT_SCRIPT),
     RUNS("script", "Runs a script that only reads.")},
    {"evalsha", -3, SCRIPT(evalsha_command, 0, RIGHT_SCRIPT),
     RUNS("sha1", "Runs a script that was sent before.")},
    {"evalsha_ro", -3, SCRIPT(evalsha_command, STORE_READS, RIGHT_SCRIPT),
     RUNS("sha1", "Runs such a script that only reads.")},
    {"script", -2, NULL, COMMAND_PARENT, DOC("scripting", "", "Manages scripts.")},
    {"script|load", 3, SCRIPT(script_load_command, 0, RIGHT_SCRIPT),
     DOC("scripting", "script", "Keeps a script, and gives its SHA-1.")},
    {"script|exists", -3, SCRIPT(script_exists_command, STORE_READS, RIGHT_SCRIPT),
     DOC("scripting", "sha1...", "Tells which scripts are kept.")},
    {"script|flush", -2, SCRIPT(script_flush_command, 0, RIGHT_ADMIN),
     DOC("scripting", "[ASYNC|SYNC]", "Forgets all scripts.")},
    {"script|kill", 2, script_kill_command, COMMAND_CALLS, .right = RIGHT_ADMIN,
     DOC("scripting", "", "Stops the script that is running, and undoes its writes.")},
    {"script|help", 2, catalog_help_command, COMMAND_REPORTS,
     DOC("scripting", "", CATALOG_HELP_SUMMARY)},
    {0},
};
// clang-format on

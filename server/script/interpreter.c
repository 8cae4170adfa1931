#include "server/script/interpreter.h"

#include "common/crypto.h"
#include "common/memory.h"
#include "server/script/globals.h"

#define CHUNK_NAME "@user_script"
#define SHEBANG "#!lua"

struct interpreter {
    struct sandbox sandbox;
};

struct interpreter *interpreter_new(struct script_limits limits, struct log *log)
{
    struct interpreter *interpreter = NEW(struct interpreter);
    interpreter->sandbox.limits = limits;
    interpreter->sandbox.log = log;
    return interpreter;
}

void interpreter_free(struct interpreter *interpreter)
{
    if (interpreter)
        sandbox_fini(&interpreter->sandbox);
    free(interpreter);
}

const struct script_limits *interpreter_limits(const struct interpreter *interpreter)
{
    return &interpreter->sandbox.limits;
}

void interpreter_set_limits(struct interpreter *interpreter, struct script_limits limits)
{
    interpreter->sandbox.limits = limits;
    sandbox_trim(&interpreter->sandbox);
}

struct script_digest script_digest_of(struct slice source)
{
    struct crypto_sha1 sha1 = crypto_sha1(source);
    struct script_digest digest = {0};
    for (size_t i = 0; i < SCRIPT_DIGEST_SIZE; i++)
        digest.text[i] = "0123456789abcdef"[(uint8_t)sha1.bytes[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    return digest;
}

/* The registry has each script under its digest: a table of its function and its no-writes flag. */
bool interpreter_has(struct interpreter *interpreter, const struct script_digest *digest)
{
    struct sandbox *sandbox = &interpreter->sandbox;
    if (!sandbox->lua)
        return false;
    /* There is nowhere to jump to, and one short string passes no limit by much. */
    sandbox->is_in_library = true;
    lua_getfield(sandbox->lua, LUA_REGISTRYINDEX, digest->text);
    bool has = lua_istable(sandbox->lua, -1);
    lua_pop(sandbox->lua, 1);
    return has;
}

struct compilation {
    const struct script_digest *digest;
    struct slice source;
    struct reply reply;
    bool is_done;
};

/* Takes a first line such as "#!lua flags=no-writes" off, all but its end. */
static bool take_shebang(struct slice *source, bool *has_no_writes_flag)
{
    const char *end = memchr(source->data, '\n', source->size);
    if (source->size < 2 || memcmp(source->data, "#!", 2) != 0)
        return true;
    struct slice line = slice_take(source, end ? (size_t)(end - source->data) : source->size);
    *has_no_writes_flag = memmem(line.data, line.size, "no-writes", strlen("no-writes"));
    return line.size >= strlen(SHEBANG) && memcmp(line.data, SHEBANG, strlen(SHEBANG)) == 0;
}

static int compile(lua_State *lua)
{
    struct compilation *job = lua_touserdata(lua, 1);
    struct slice source = job->source;
    bool has_no_writes_flag = false;
    /* The parser does not keep the name from being collected. */
    lua_pushliteral(lua, CHUNK_NAME);
    lua_createtable(lua, 2, 0);
    if (!take_shebang(&source, &has_no_writes_flag)) {
        reply_error(job->reply, "ERR Unexpected engine in script shebang");
    } else if (source.size > 0 && source.data[0] == LUA_SIGNATURE[0]) {
        reply_error(job->reply, "ERR Error compiling script (new function): bytecode is refused");
    } else if (sandbox_load_script(lua, source, CHUNK_NAME) != 0) {
        reply_error(job->reply, "ERR Error compiling script (new function): %s",
                    lua_tostring(lua, -1));
    } else {
        lua_rawseti(lua, -2, 1);
        lua_pushboolean(lua, has_no_writes_flag);
        lua_rawseti(lua, -2, 2);
        lua_setfield(lua, LUA_REGISTRYINDEX, job->digest->text);
        job->is_done = true;
    }
    return 0;
}

bool interpreter_compile(struct interpreter *interpreter, const struct script_digest *digest,
                         struct slice source, struct reply reply)
{
    struct compilation job = {digest, source, reply, false};
    const char *error = "ERR the script is over the limit of 1 MiB";
    size_t start = reply.out->size;
    sandbox_trim(&interpreter->sandbox);
    if (source.size <= SCRIPT_MAX_SIZE)
        error = sandbox_enter(&interpreter->sandbox, globals_open, compile, &job);
    if (!error)
        return job.is_done;
    reply.out->size = start;
    reply_error(reply, "%s", error);
    return false;
}

static void set_array(lua_State *lua, const char *name, const struct slice *values, size_t count)
{
    lua_createtable(lua, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        values_push_slice(lua, values[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
    globals_set(lua, name);
}

/* Turns whatever was raised into an error reply's text, with the line where that was. */
static int describe_error(lua_State *lua)
{
    lua_Debug frame = {.currentline = -1};
    for (int level = 1; frame.currentline < 0 && lua_getstack(lua, level, &frame); level++)
        lua_getinfo(lua, "l", &frame);
    bool has_code = lua_istable(lua, 1) && values_get_field(lua, 1, "err") == LUA_TSTRING;
    lua_pushfstring(lua, "%s%s script: %s, on " CHUNK_NAME ":%d.", has_code ? "" : "ERR ",
                    lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "unknown error",
                    sandbox_of(lua)->run->digest.text, frame.currentline);
    return 1;
}

static int run_script(lua_State *lua)
{
    struct script_run *run = lua_touserdata(lua, 1);
    set_array(lua, "KEYS", run->keys, run->key_count);
    set_array(lua, "ARGV", run->keys + run->key_count, run->argument_count);
    lua_getfield(lua, LUA_REGISTRYINDEX, run->digest.text);
    lua_rawgeti(lua, 2, 2);
    run->has_no_writes_flag = lua_toboolean(lua, -1);
    lua_pushcfunction(lua, describe_error);
    lua_rawgeti(lua, 2, 1);
    if (sandbox_call_script(lua, -2) != 0)
        values_wrap(lua, "err");
    values_reply(lua, run->reply);
    return 0;
}

bool interpreter_run(struct interpreter *interpreter, struct script_run *run)
{
    struct sandbox *sandbox = &interpreter->sandbox;
    size_t start = run->reply.out->size;
    sandbox->run = run;
    sandbox->protocol = RESP2;
    sandbox_seed(sandbox, run->seed);
    const char *error = sandbox_enter(sandbox, globals_open, run_script, run);
    sandbox->run = NULL;
    sandbox_trim(sandbox);
    if (!error)
        return true;
    log_warning(sandbox->log, "the script %s was stopped: %s", run->digest.text, error);
    run->reply.out->size = start;
    reply_error(run->reply, "%s", error);
    return false;
}

bool interpreter_kill(struct interpreter *interpreter)
{
    return sandbox_kill(&interpreter->sandbox);
}

/* The table `redis`. */
#include "common/codec.h"
#include "common/quote.h"
#include "server/resp/number.h"
#include "server/script/libraries.h"

static const char *const levels[] = {"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"};

static void push_error(lua_State *lua, const char *text)
{
    lua_pushstring(lua, text);
    values_wrap(lua, "err");
}

static int fail(lua_State *lua, const char *text)
{
    push_error(lua, text);
    return lua_error(lua);
}

/* Lua's own text for a number has only 14 digits. One string can be many arguments, and a command
 * may copy each. */
static bool gather_arguments(lua_State *lua, struct buffer *arguments)
{
    struct double_text text;
    size_t size = 0;
    arguments->size = 0;
    for (int i = 1; i <= lua_gettop(lua); i++) {
        if (lua_type(lua, i) == LUA_TNUMBER) {
            double number = lua_tonumber(lua, i);
            values_push_slice(lua, number == number ? number_format(number, &text) : SLICE("nan"));
            lua_replace(lua, i);
        }
        if (lua_type(lua, i) != LUA_TSTRING)
            return false;
        *(struct slice *)buffer_extend(arguments, sizeof(struct slice)) =
            values_check_slice(lua, i);
        size += lua_objlen(lua, i);
    }
    sandbox_check(sandbox_of(lua), size);
    return true;
}

/* Pushes the reply, and returns whether that is an error. */
static bool call_command(lua_State *lua)
{
    struct sandbox *sandbox = sandbox_of(lua);
    size_t count = (size_t)lua_gettop(lua);
    if (count == 0 || !gather_arguments(lua, &sandbox->arguments)) {
        push_error(lua, count == 0
                            ? "ERR Please specify at least one argument for this redis lib call"
                            : "ERR Lua redis lib command arguments must be strings or integers");
        return true;
    }
    sandbox->reply.size = 0;
    const char *error =
        sandbox->run->call(sandbox->run, (const struct slice *)sandbox->arguments.data, count,
                           (struct reply){&sandbox->reply, sandbox->protocol});
    if (error)
        sandbox_stop(sandbox, error);
    struct slice reply = buffer_slice(&sandbox->reply);
    values_push_reply(lua, &reply);
    return sandbox->reply.data[0] == '-';
}

static int redis_call(lua_State *lua)
{
    return call_command(lua) ? lua_error(lua) : 1;
}

static int redis_pcall(lua_State *lua)
{
    call_command(lua);
    return 1;
}

static bool check_one_string(lua_State *lua)
{
    if (lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING)
        return true;
    push_error(lua, "ERR wrong number or type of arguments");
    return false;
}

/* A single word is no code, and so is given one. */
static int redis_error_reply(lua_State *lua)
{
    if (check_one_string(lua)) {
        const char *text = lua_tostring(lua, 1);
        text += text[0] == '-';
        push_error(lua, strchr(text, ' ') ? text : lua_pushfstring(lua, "ERR %s", text));
    }
    return 1;
}

static int redis_status_reply(lua_State *lua)
{
    if (check_one_string(lua))
        values_wrap(lua, "ok");
    return 1;
}

static int redis_sha1hex(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return fail(lua, "ERR wrong number of arguments");
    struct slice bytes = lua_isstring(lua, 1) ? values_check_slice(lua, 1) : SLICE("");
    lua_pushstring(lua, script_digest_of(bytes).text);
    return 1;
}

static int redis_log(lua_State *lua)
{
    struct sandbox *sandbox = sandbox_of(lua);
    if (lua_gettop(lua) < 2)
        return fail(lua, "ERR redis.log() requires two arguments or more.");
    if (!lua_isnumber(lua, 1))
        return fail(lua, "ERR First argument must be a number (log level).");
    double level = lua_tonumber(lua, 1);
    if (!(level >= 0 && level <= 3))
        return fail(lua, "ERR Invalid log level.");
    sandbox->text.size = 0;
    for (int i = 2; i <= lua_gettop(lua) && sandbox->text.size < sizeof(struct quoted); i++) {
        buffer_append(&sandbox->text, i > 2 ? SLICE(" ") : SLICE(""));
        buffer_append(&sandbox->text,
                      lua_isstring(lua, i) ? values_check_slice(lua, i) : SLICE(""));
    }
    if (level >= 2)
        log_write(sandbox->log, level == 3 ? LOG_WARNING : LOG_INFO, "a script says %s",
                  quote(buffer_slice(&sandbox->text)).text);
    return 0;
}

static int redis_setresp(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return fail(lua, "ERR redis.setresp() requires one argument.");
    double version = lua_tonumber(lua, 1);
    if (version != 2 && version != 3)
        return fail(lua, "ERR RESP version must be 2 or 3.");
    sandbox_of(lua)->protocol = version == 3 ? RESP3 : RESP2;
    return 0;
}

/* Older scripts ask for their effects to be replicated, which they always are. */
static int redis_replicate_commands(lua_State *lua)
{
    lua_pushboolean(lua, true);
    return 1;
}

void redis_library_open(lua_State *lua)
{
    static const luaL_Reg functions[] = {{"call", redis_call},
                                         {"pcall", redis_pcall},
                                         {"error_reply", redis_error_reply},
                                         {"status_reply", redis_status_reply},
                                         {"sha1hex", redis_sha1hex},
                                         {"log", redis_log},
                                         {"setresp", redis_setresp},
                                         {"replicate_commands", redis_replicate_commands},
                                         {0}};
    lua_newtable(lua);
    library_add(lua, functions);
    for (size_t level = 0; level < COUNT_OF(levels); level++) {
        lua_pushinteger(lua, (lua_Integer)level);
        lua_setfield(lua, -2, levels[level]);
    }
}

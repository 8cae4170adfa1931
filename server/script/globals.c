#include "server/script/globals.h"

#include <lua-bitop.h>
#include <lualib.h>
#include <math.h>
#include <stdlib.h>

#include "server/script/libraries.h"

#define REGISTERED_GLOBALS "globals"
/* Matching recurses once for each item of a pattern, on our own stack. */
#define MAX_PATTERN_SIZE (4 * KIB)
#define MAX_UNPACKED 8000

/* The guards each keep one of Lua's own functions from a known fault; see docs/security.md. They
 * stay within Lua, so the signal may interrupt them. */

static void check_pattern(lua_State *lua)
{
    luaL_argcheck(lua, values_check_slice(lua, 2).size <= MAX_PATTERN_SIZE, 2,
                  "the pattern is over 4096 bytes");
}

static int guard_pattern(lua_State *lua)
{
    check_pattern(lua);
    return library_call_original(lua);
}

static int guard_find(lua_State *lua)
{
    if (!lua_toboolean(lua, 4))
        check_pattern(lua);
    return library_call_original(lua);
}

static double check_int(lua_State *lua, int index, double preset)
{
    double number = luaL_optnumber(lua, index, preset);
    luaL_argcheck(lua, fabs(number) < INT_MAX, index, "out of range");
    return number;
}

static int guard_unpack(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    if (check_int(lua, 3, (double)lua_objlen(lua, 1)) - check_int(lua, 2, 1) >= MAX_UNPACKED)
        return luaL_error(lua, "too many results to unpack");
    return library_call_original(lua);
}

static int guard_tohex(lua_State *lua)
{
    check_int(lua, 2, 0);
    return library_call_original(lua);
}

/* The collector's settings would outlast the script. */
static int guard_collectgarbage(lua_State *lua)
{
    static const char *const options[] = {"collect", "count", "step", NULL};
    luaL_checkoption(lua, 1, "collect", options);
    return library_call_original(lua);
}

/* As in Redis 7 and later, a command's error is caught as its text. */
static int guard_pcall(lua_State *lua)
{
    int count = library_call_original(lua);
    if (!lua_toboolean(lua, 1) && lua_istable(lua, 2) &&
        values_get_field(lua, 2, "err") == LUA_TSTRING)
        lua_replace(lua, 2);
    lua_settop(lua, count);
    return count;
}

/* Lua's own has one state for the whole process. */
static int math_random(lua_State *lua)
{
    double unit = erand48(sandbox_of(lua)->random);
    int count = lua_gettop(lua);
    if (count > 2)
        return luaL_error(lua, "wrong number of arguments");
    double low = count == 2 ? trunc(luaL_checknumber(lua, 1)) : 1;
    double high = count > 0 ? trunc(luaL_checknumber(lua, count)) : 1;
    luaL_argcheck(lua, low <= high, count, "interval is empty");
    lua_pushnumber(lua, count == 0 ? unit : floor(unit * (high - low + 1)) + low);
    return 1;
}

static int math_randomseed(lua_State *lua)
{
    sandbox_seed(sandbox_of(lua), (uint64_t)luaL_checkinteger(lua, 1));
    return 0;
}

static int refuse_write(lua_State *lua)
{
    return luaL_error(lua, "Attempt to modify a readonly table");
}

static int refuse_unknown(lua_State *lua)
{
    return luaL_error(lua, "Script attempted to access nonexistent global variable '%s'",
                      lua_type(lua, 2) == LUA_TSTRING ? lua_tostring(lua, 2) : "?");
}

/* Pops what reads go to, and gives the value below it a metatable that cannot be reached. */
static void forward_reads(lua_State *lua)
{
    values_wrap(lua, "__index");
    lua_pushcfunction(lua, refuse_write);
    lua_setfield(lua, -2, "__newindex");
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "__metatable");
    lua_setmetatable(lua, -2);
}

/* Replaces the table on top. */
static void make_read_only(lua_State *lua)
{
    lua_newuserdata(lua, 0);
    lua_insert(lua, -2);
    forward_reads(lua);
}

void globals_set(lua_State *lua, const char *name)
{
    lua_getfield(lua, LUA_REGISTRYINDEX, REGISTERED_GLOBALS);
    lua_pushstring(lua, name);
    lua_pushvalue(lua, -3);
    lua_rawset(lua, -3);
    lua_pop(lua, 2);
}

static void open_stock_libraries(lua_State *lua)
{
    static const lua_CFunction openers[] = {luaopen_base, luaopen_string, luaopen_table,
                                            luaopen_math, luaopen_bit};
    static const struct {
        const char *library;
        const char *name;
        lua_CFunction guard; /* NULL takes the function away */
    } guards[] = {
        {"_G", "unpack", guard_unpack},
        {"_G", "collectgarbage", guard_collectgarbage},
        {"_G", "pcall", guard_pcall},
        {"string", "find", guard_find},
        {"string", "match", guard_pattern},
        {"string", "gmatch", guard_pattern},
        {"string", "gsub", guard_pattern},
        {"string", "gfind", NULL},
        {"string", "dump", NULL},
        {"math", "random", math_random},
        {"math", "randomseed", math_randomseed},
        {"bit", "tohex", guard_tohex},
    };
    for (size_t i = 0; i < COUNT_OF(openers); i++) {
        lua_pushcfunction(lua, openers[i]);
        lua_call(lua, 0, 0);
    }
    for (size_t i = 0; i < COUNT_OF(guards); i++) {
        lua_getglobal(lua, guards[i].library);
        if (guards[i].guard) {
            lua_getfield(lua, -1, guards[i].name);
            lua_pushcclosure(lua, guards[i].guard, 1);
        } else {
            lua_pushnil(lua);
        }
        lua_setfield(lua, -2, guards[i].name);
        lua_pop(lua, 1);
    }
    lua_pushliteral(lua, "");
    lua_getglobal(lua, "string");
    forward_reads(lua);
    lua_pop(lua, 1);
}

int globals_open(lua_State *lua)
{
    static const char *const stock[] = {
        "_VERSION", "assert",       "collectgarbage", "error",    "getmetatable", "ipairs",
        "next",     "pairs",        "pcall",          "rawequal", "rawget",       "rawset",
        "select",   "setmetatable", "tonumber",       "tostring", "type",         "unpack",
        "xpcall",   "string",       "table",          "math",     "coroutine",    "bit"};
    static const struct {
        const char *name;
        void (*open)(lua_State *lua);
    } own[] = {{"redis", redis_library_open},
               {"cjson", json_library_open},
               {"cmsgpack", msgpack_library_open}};

    lua_newtable(lua);
    lua_pushcfunction(lua, refuse_unknown);
    forward_reads(lua);
    lua_setfield(lua, LUA_REGISTRYINDEX, REGISTERED_GLOBALS);
    open_stock_libraries(lua);
    for (size_t i = 0; i < COUNT_OF(stock); i++) {
        lua_getglobal(lua, stock[i]);
        if (lua_istable(lua, -1))
            make_read_only(lua);
        globals_set(lua, stock[i]);
    }
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        own[i].open(lua);
        make_read_only(lua);
        globals_set(lua, own[i].name);
    }
    lua_getfield(lua, LUA_REGISTRYINDEX, REGISTERED_GLOBALS);
    make_read_only(lua);
    globals_set(lua, "_G");

    /* What scripts are compiled with. It stays empty, so that every assignment is refused. */
    lua_newtable(lua);
    lua_getfield(lua, LUA_REGISTRYINDEX, REGISTERED_GLOBALS);
    forward_reads(lua);
    lua_replace(lua, LUA_GLOBALSINDEX);
    return 0;
}

/* The table `cjson`. That library allocates on its own, with no limit, and cannot be stopped. So
 * what it would need is measured first. Its settings are left out, since all scripts would share
 * them. */
#include "server/script/libraries.h"

/* It needs Lua's own header first. */
#include <lua-cjson.h>

/* Of a number's text, or of the nulls before an element of a sparse array. */
#define ELEMENT_SIZE 64
/* It makes room for every byte to be escaped, in a buffer that doubles. */
#define STRING_FACTOR 12
/* Of a table, or of an element in one that has just doubled. */
#define DECODED_ELEMENT_SIZE 96
#define ELEMENTS_PER_CHECK 1024

struct measure {
    lua_State *lua;
    size_t size;
    size_t count;
};

/* Of the value on top. Returns false if it is too deep. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
static bool measure_value(struct measure *measure, int depth)
{
    lua_State *lua = measure->lua;
    int top = lua_gettop(lua);
    measure->size += ELEMENT_SIZE;
    if (lua_type(lua, top) == LUA_TSTRING)
        measure->size += STRING_FACTOR * lua_objlen(lua, top);
    if (++measure->count % ELEMENTS_PER_CHECK == 0 || lua_istable(lua, top))
        sandbox_check(sandbox_of(lua), measure->size);
    if (!lua_istable(lua, top))
        return true;
    luaL_checkstack(lua, 3, "table");
    bool is_shallow = depth <= SANDBOX_MAX_DEPTH;
    for (lua_pushnil(lua); is_shallow && lua_next(lua, top);) {
        is_shallow = measure_value(measure, depth + 1);
        lua_pop(lua, 1);
        if (!lua_istable(lua, -1))
            measure_value(measure, depth);
    }
    lua_settop(lua, top);
    return is_shallow;
}

static int call_with_room(lua_State *lua, size_t size)
{
    sandbox_check(sandbox_of(lua), size);
    sandbox_of(lua)->is_in_library = true;
    return library_call_original(lua);
}

static int json_encode(lua_State *lua)
{
    struct measure measure = {.lua = lua};
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    if (!measure_value(&measure, 1))
        return luaL_error(lua, "Cannot serialise, excessive nesting (%d)", SANDBOX_MAX_DEPTH + 1);
    return call_with_room(lua, measure.size);
}

static int json_decode(lua_State *lua)
{
    struct slice text = values_check_slice(lua, 1);
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == ',' || text.data[i] == '[' || text.data[i] == '{';
    return call_with_room(lua, 2 * text.size + count * DECODED_ELEMENT_SIZE);
}

void json_library_open(lua_State *lua)
{
    static const char *const kept[] = {"encode", "decode", "null"};
    static const luaL_Reg functions[] = {{"encode", json_encode}, {"decode", json_decode}, {0}};
    lua_pushcfunction(lua, luaopen_cjson);
    lua_call(lua, 0, 1);
    /* Or it would hold memory that only a finalizer frees. */
    lua_getfield(lua, -1, "encode_keep_buffer");
    lua_pushboolean(lua, false);
    lua_call(lua, 1, 0);
    lua_newtable(lua);
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        lua_getfield(lua, -2, kept[i]);
        lua_setfield(lua, -2, kept[i]);
    }
    lua_remove(lua, -2);
    library_add(lua, functions);
}

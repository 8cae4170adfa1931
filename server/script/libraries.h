/* What a script can see. Each of these pushes a table of functions. */
#pragma once

#include "server/script/values.h"

void redis_library_open(lua_State *lua);
void json_library_open(lua_State *lua);
void msgpack_library_open(lua_State *lua);

/* Adds them to the table on top, as functions that are not interrupted. The upvalue of each is what
 * the table had under its name. */
static inline void library_add(lua_State *lua, const luaL_Reg *functions)
{
    for (; functions->name; functions++) {
        lua_getfield(lua, -1, functions->name);
        sandbox_push_function(lua, functions->func);
        lua_setfield(lua, -2, functions->name);
    }
}

/* Calls that upvalue with the same arguments, and returns as a lua_CFunction does. */
static inline int library_call_original(lua_State *lua)
{
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
    return lua_gettop(lua);
}

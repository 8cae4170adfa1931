/* Between Lua's values and RESP, by Redis's rules. No metamethod is ever run. */
#pragma once

#include "server/script/sandbox.h"

static inline void values_push_slice(lua_State *lua, struct slice bytes)
{
    lua_pushlstring(lua, bytes.data, bytes.size);
}

/* Raises an error unless that argument is a string or a number. */
struct slice values_check_slice(lua_State *lua, int index);

/* Pushes the field of the table at `index`, which is not negative, and returns its type. */
int values_get_field(lua_State *lua, int index, const char *name);

/* Replaces the value on top with a table that has it as its one field. */
void values_wrap(lua_State *lua, const char *name);

/* Takes one of our own replies off the front. */
void values_push_reply(lua_State *lua, struct slice *reply);

/* Pops a value, and replies with it. */
void values_reply(lua_State *lua, struct reply reply);

/* A script's global variables.
 *
 * Only what is listed by name gets there, so nothing leads to files, modules, bytecode, finalizers
 * or environments. Stock Lua has no read-only tables, so a script never gets a table that another
 * would see: each library is a userdata that forwards reads. */
#pragma once

#include "server/script/values.h"

/* Makes them, in a new state. */
int globals_open(lua_State *lua);

/* Pops a value, and makes it one. */
void globals_set(lua_State *lua, const char *name);

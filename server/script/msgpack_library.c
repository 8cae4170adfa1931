/* The table `cmsgpack`, over libmpack's tokens. */
#include <math.h>
#include <mpack.h>

#include "server/script/libraries.h"

/* As in Redis, a table any deeper is packed as nil. */
#define MAX_PACKED_DEPTH 16
#define MAX_TOKEN_SIZE 16
#define CHECKED_SIZE (16 * KIB)

static void put_token(struct sandbox *sandbox, mpack_token_t token)
{
    struct buffer *out = &sandbox->text;
    mpack_tokbuf_t state;
    size_t room = MAX_TOKEN_SIZE, start = out->size;
    char *at = buffer_reserve(out, room);
    mpack_tokbuf_init(&state);
    CHECK(mpack_write(&state, &at, &room, &token) == MPACK_OK);
    out->size = (size_t)(at - out->data);
    if (out->size / CHECKED_SIZE != start / CHECKED_SIZE)
        sandbox_check(sandbox, out->size);
}

static mpack_token_t token_of_number(double number)
{
    if (number != floor(number) || !(number >= -0x1p63 && number < 0x1p63))
        return mpack_pack_float_fast(number);
    return number < 0 ? mpack_pack_sint((int64_t)number) : mpack_pack_uint((uint64_t)number);
}

/* Counts its entries, and returns whether their keys are 1 up to that. */
static bool is_array(lua_State *lua, uint32_t *count)
{
    double greatest = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); ++*count) {
        double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        greatest = key >= 1 && key == floor(key) ? MAX(greatest, key) : INFINITY;
        lua_pop(lua, 1);
    }
    return greatest == *count;
}

static void pack_value(lua_State *lua, int depth);

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
static void pack_table(lua_State *lua, int depth)
{
    uint32_t count = 0;
    sandbox_check(sandbox_of(lua), 0);
    luaL_checkstack(lua, 3, "table");
    if (is_array(lua, &count)) {
        put_token(sandbox_of(lua), mpack_pack_array(count));
        for (uint32_t i = 1; i <= count; i++) {
            lua_rawgeti(lua, -1, (int)i);
            pack_value(lua, depth + 1);
        }
        return;
    }
    put_token(sandbox_of(lua), mpack_pack_map(count));
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        pack_value(lua, depth + 1);
        pack_value(lua, depth + 1);
    }
}

/* Pops it. */
// NOLINTNEXTLINE(misc-no-recursion): likewise
static void pack_value(lua_State *lua, int depth)
{
    struct sandbox *sandbox = sandbox_of(lua);
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING) {
        struct slice bytes = values_check_slice(lua, -1);
        put_token(sandbox, mpack_pack_str((uint32_t)bytes.size));
        sandbox_check(sandbox, sandbox->text.size + bytes.size);
        buffer_append(&sandbox->text, bytes);
    } else if (type == LUA_TTABLE && depth < MAX_PACKED_DEPTH) {
        pack_table(lua, depth);
    } else if (type == LUA_TNUMBER) {
        put_token(sandbox, token_of_number(lua_tonumber(lua, -1)));
    } else {
        put_token(sandbox, type == LUA_TBOOLEAN
                               ? mpack_pack_boolean((unsigned)lua_toboolean(lua, -1))
                               : mpack_pack_nil());
    }
    lua_pop(lua, 1);
}

static int msgpack_pack(lua_State *lua)
{
    struct buffer *out = &sandbox_of(lua)->text;
    luaL_argcheck(lua, lua_gettop(lua) > 0, 0, "MessagePack pack needs input.");
    out->size = 0;
    for (int i = 1; i <= lua_gettop(lua); i++) {
        lua_pushvalue(lua, i);
        pack_value(lua, 0);
    }
    values_push_slice(lua, buffer_slice(out));
    return 1;
}

/* Every byte of a string, and every element, is still to come. */
static mpack_token_t take_token(lua_State *lua, struct slice *rest)
{
    mpack_tokbuf_t state;
    mpack_token_t token = {0};
    mpack_tokbuf_init(&state);
    int result = rest->size > 0 ? mpack_read(&state, &rest->data, &rest->size, &token) : MPACK_EOF;
    if (result == MPACK_ERROR || (result == MPACK_OK && token.type == MPACK_TOKEN_EXT))
        luaL_error(lua, "Bad data format in input.");
    if (result != MPACK_OK || (token.type >= MPACK_TOKEN_ARRAY && token.length > rest->size))
        luaL_error(lua, "Missing bytes in input.");
    return token;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
static void unpack_value(lua_State *lua, struct slice *rest, int depth)
{
    mpack_token_t token = take_token(lua, rest);
    bool is_map = token.type == MPACK_TOKEN_MAP;
    luaL_checkstack(lua, depth < SANDBOX_MAX_DEPTH ? 3 : INT_MAX / 2,
                    "too deep or too many values");
    if (is_map || token.type == MPACK_TOKEN_ARRAY) {
        lua_newtable(lua);
        for (uint32_t i = 1; i <= token.length; i++) {
            if (is_map)
                unpack_value(lua, rest, depth + 1);
            else
                lua_pushnumber(lua, i);
            unpack_value(lua, rest, depth + 1);
            lua_rawset(lua, -3);
            if (i % KIB == 0)
                sandbox_check(sandbox_of(lua), 0);
        }
    } else if (token.type == MPACK_TOKEN_STR || token.type == MPACK_TOKEN_BIN) {
        values_push_slice(lua, slice_take(rest, token.length));
    } else if (token.type == MPACK_TOKEN_BOOLEAN) {
        lua_pushboolean(lua, mpack_unpack_boolean(token) != 0);
    } else if (token.type == MPACK_TOKEN_NIL) {
        lua_pushnil(lua);
    } else {
        lua_pushnumber(lua, token.type == MPACK_TOKEN_FLOAT  ? mpack_unpack_float_fast(token)
                            : token.type == MPACK_TOKEN_UINT ? (double)mpack_unpack_uint(token)
                                                             : (double)mpack_unpack_sint(token));
    }
}

static int msgpack_unpack(lua_State *lua)
{
    struct slice rest = values_check_slice(lua, 1);
    lua_settop(lua, 1);
    while (rest.size > 0)
        unpack_value(lua, &rest, 0);
    return lua_gettop(lua) - 1;
}

void msgpack_library_open(lua_State *lua)
{
    static const luaL_Reg functions[] = {{"pack", msgpack_pack}, {"unpack", msgpack_unpack}, {0}};
    lua_newtable(lua);
    library_add(lua, functions);
}

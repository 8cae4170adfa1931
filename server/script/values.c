#include "server/script/values.h"

#include "server/resp/number.h"

/* What any one level of a conversion pushes. */
#define STACK_PER_LEVEL 6
/* Looking at the clock takes as long as writing a few elements. */
#define CHECKED_SIZE (16 * KIB)

struct slice values_check_slice(lua_State *lua, int index)
{
    struct slice bytes;
    bytes.data = luaL_checklstring(lua, index, &bytes.size);
    return bytes;
}

int values_get_field(lua_State *lua, int index, const char *name)
{
    lua_pushstring(lua, name);
    lua_rawget(lua, index);
    return lua_type(lua, -1);
}

void values_wrap(lua_State *lua, const char *name)
{
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, name);
}

// NOLINTNEXTLINE(misc-no-recursion): our replies are a few levels deep
static void push_aggregate(lua_State *lua, char type, int count, struct slice *reply)
{
    luaL_checkstack(lua, STACK_PER_LEVEL, "reply");
    lua_createtable(lua, type == '*' ? count : 0, type == '*' ? 0 : count);
    for (int i = 1; i <= count; i++) {
        values_push_reply(lua, reply);
        if (type == '%')
            values_push_reply(lua, reply);
        else if (type == '~')
            lua_pushboolean(lua, true);
        if (type == '*')
            lua_rawseti(lua, -2, i);
        else
            lua_rawset(lua, -3);
    }
    if (type != '*')
        values_wrap(lua, type == '%' ? "map" : "set");
}

// NOLINTNEXTLINE(misc-no-recursion): likewise
void values_push_reply(lua_State *lua, struct slice *reply)
{
    const char *end = memchr(reply->data, '\r', reply->size);
    CHECK(end);
    char type = slice_take(reply, 1).data[0];
    struct slice line = slice_take(reply, (size_t)(end - reply->data));
    int64_t number = 0;
    double fraction = 0;
    slice_take(reply, strlen("\r\n"));
    slice_to_integer(line, &number);
    if (type == '+' || type == '-') {
        values_push_slice(lua, line);
        values_wrap(lua, type == '+' ? "ok" : "err");
    } else if (type == ',') {
        number_parse(line, &fraction);
        lua_pushnumber(lua, fraction);
        values_wrap(lua, "double");
    } else if (type == ':') {
        lua_pushnumber(lua, (lua_Number)number);
    } else if (type == '_') {
        lua_pushnil(lua);
    } else if (number < 0) {
        lua_pushboolean(lua, false);
    } else if (type == '$') {
        values_push_slice(lua, slice_take(reply, (size_t)number));
        slice_take(reply, strlen("\r\n"));
    } else {
        push_aggregate(lua, type, (int)number, reply);
    }
}

struct writer {
    lua_State *lua;
    struct sandbox *sandbox;
    struct reply reply;
    size_t start;
    size_t checked_size;
    int depth;
};

static void write_value(struct writer *writer);

/* It ends at a NUL, and must stay one line. */
static void write_line(struct writer *writer, char type)
{
    struct buffer *out = writer->reply.out;
    struct slice text = slice_of(lua_tostring(writer->lua, -1));
    sandbox_check(writer->sandbox, out->size - writer->start + text.size);
    *buffer_extend(out, 1) = type;
    char *at = buffer_extend(out, text.size);
    for (size_t i = 0; i < text.size; i++)
        at[i] = (char)(text.data[i] == '\r' || text.data[i] == '\n' ? ' ' : text.data[i]);
    buffer_append(out, SLICE("\r\n"));
}

static void write_double(const struct writer *writer)
{
    double number = lua_tonumber(writer->lua, -1);
    if (number == number)
        reply_double(writer->reply, number);
    else
        buffer_append(writer->reply.out,
                      writer->reply.protocol == RESP3 ? SLICE(",nan\r\n") : SLICE("$3\r\nnan\r\n"));
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
static void write_pairs(struct writer *writer, bool is_map)
{
    lua_State *lua = writer->lua;
    size_t count = 0;
    sandbox_check(writer->sandbox, 0);
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1))
        count++;
    (is_map ? reply_map : reply_set)(writer->reply, count);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        write_value(writer);
        if (is_map)
            write_value(writer);
        else
            lua_pop(lua, 1);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): likewise
static void write_array(struct writer *writer, int table)
{
    lua_State *lua = writer->lua;
    int count = 0;
    for (lua_rawgeti(lua, table, 1); !lua_isnil(lua, -1); lua_rawgeti(lua, table, ++count + 1))
        lua_pop(lua, 1);
    reply_array(writer->reply, (size_t)count);
    for (int i = 1; i <= count; i++) {
        lua_rawgeti(lua, table, i);
        write_value(writer);
    }
}

/* Leaves the field on top if it has it. */
static bool has_field(lua_State *lua, int table, const char *name, int type)
{
    lua_settop(lua, table);
    return values_get_field(lua, table, name) == type;
}

// NOLINTNEXTLINE(misc-no-recursion): likewise
static void write_table(struct writer *writer, int table)
{
    lua_State *lua = writer->lua;
    if (writer->depth > SANDBOX_MAX_DEPTH || !lua_checkstack(lua, STACK_PER_LEVEL))
        reply_error(writer->reply, "ERR reached lua stack limit");
    else if (has_field(lua, table, "err", LUA_TSTRING))
        write_line(writer, '-');
    else if (has_field(lua, table, "ok", LUA_TSTRING))
        write_line(writer, '+');
    else if (has_field(lua, table, "double", LUA_TNUMBER))
        write_double(writer);
    else if (has_field(lua, table, "map", LUA_TTABLE))
        write_pairs(writer, true);
    else if (has_field(lua, table, "set", LUA_TTABLE))
        write_pairs(writer, false);
    else
        write_array(writer, table);
}

/* As C's cast does it on x86, where Redis leaves it to that. */
static int64_t truncate_number(double number)
{
    return number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN;
}

static void write_boolean(const struct writer *writer, bool value)
{
    if (writer->sandbox->protocol == RESP3 && writer->reply.protocol == RESP3)
        buffer_append(writer->reply.out, value ? SLICE("#t\r\n") : SLICE("#f\r\n"));
    else if (value || writer->sandbox->protocol == RESP3)
        reply_integer(writer->reply, value);
    else
        reply_null(writer->reply);
}

// NOLINTNEXTLINE(misc-no-recursion): likewise
static void write_value(struct writer *writer)
{
    lua_State *lua = writer->lua;
    int top = lua_gettop(lua), type = lua_type(lua, top);
    size_t size = writer->reply.out->size - writer->start;
    size += type == LUA_TSTRING ? lua_objlen(lua, top) : 0;
    if (size >= writer->checked_size + CHECKED_SIZE)
        sandbox_check(writer->sandbox, writer->checked_size = size);
    writer->depth++;
    if (type == LUA_TTABLE)
        write_table(writer, top);
    else if (type == LUA_TSTRING)
        reply_bulk(writer->reply, values_check_slice(lua, top));
    else if (type == LUA_TNUMBER)
        reply_integer(writer->reply, truncate_number(lua_tonumber(lua, top)));
    else if (type == LUA_TBOOLEAN)
        write_boolean(writer, lua_toboolean(lua, top));
    else
        reply_null(writer->reply);
    writer->depth--;
    lua_settop(lua, top - 1);
}

void values_reply(lua_State *lua, struct reply reply)
{
    write_value(&(struct writer){lua, sandbox_of(lua), reply, .start = reply.out->size});
}

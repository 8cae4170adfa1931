#include "server/store/protocol.h"

#include "common/memory.h"

void message_put_head(char *at, struct message_head head)
{
    at = put_integer(at, head.type, sizeof(head.type));
    at = put_integer(at, head.worker, sizeof(head.worker));
    at = put_integer(at, head.session, sizeof(head.session));
    at = put_integer(at, head.epoch, sizeof(head.epoch));
    put_integer(at, head.serial, sizeof(head.serial));
}

bool message_next_head(struct slice *rest, struct message_head *head)
{
    struct decoder in = {.rest = *rest};
    head->type = decode_u8(&in);
    head->worker = decode_u32(&in);
    head->session = decode_u64(&in);
    head->epoch = decode_u64(&in);
    head->serial = decode_u64(&in);
    *rest = in.rest;
    return !in.failed;
}

bool message_next_item(struct slice *rest, struct slice *item)
{
    struct decoder in = {.rest = *rest};
    *item = decode_bytes(&in);
    *rest = in.rest;
    return !in.failed;
}

/* Requests and responses are each one item, so that a later release can add fields. */
void message_put_request(struct buffer *out, const struct wire_request *request)
{
    size_t begin = encode_begin(out);
    encode_u64(out, request->number);
    encode_u32(out, request->flags);
    encode_bytes(out, request->globs);
    encode_bytes(out, request->commands);
    encode_bytes(out, request->watches);
    encode_bytes(out, request->channel_globs);
    encode_end(out, begin);
}

bool message_next_request(struct slice *rest, struct wire_request *request)
{
    struct decoder in = {0};
    message_next_item(rest, &in.rest);
    request->number = decode_u64(&in);
    request->flags = decode_u32(&in);
    request->globs = decode_bytes(&in);
    request->commands = decode_bytes(&in);
    request->watches = decode_bytes(&in);
    request->channel_globs = decode_bytes(&in);
    return !in.failed;
}

void message_put_response(struct buffer *out, const struct wire_response *response)
{
    size_t begin = encode_begin(out);
    encode_u64(out, response->number);
    encode_u32(out, response->flags);
    encode_u32(out, response->counts.pushed);
    encode_u32(out, response->counts.popped);
    encode_u32(out, response->counts.refused);
    encode_bytes(out, response->replies);
    encode_bytes(out, response->blocked_command);
    encode_bytes(out, response->pop);
    encode_end(out, begin);
}

bool message_next_response(struct slice *rest, struct wire_response *response)
{
    struct decoder in = {0};
    message_next_item(rest, &in.rest);
    response->number = decode_u64(&in);
    response->flags = decode_u32(&in);
    response->counts.pushed = decode_u32(&in);
    response->counts.popped = decode_u32(&in);
    response->counts.refused = decode_u32(&in);
    response->replies = decode_bytes(&in);
    response->blocked_command = decode_bytes(&in);
    response->pop = decode_bytes(&in);
    return !in.failed;
}

void message_put_command(struct buffer *out, unsigned marks, unsigned database,
                         const struct slice *arguments, size_t count)
{
    size_t size = count * sizeof(uint32_t);
    for (size_t i = 0; i < count; i++)
        size += arguments[i].size;
    CHECK(size <= UINT32_MAX);
    char *at = buffer_extend(out, 2 * sizeof(uint8_t) + 2 * sizeof(uint32_t) + size);
    at = put_integer(at, marks, sizeof(uint8_t));
    at = put_integer(at, database, sizeof(uint8_t));
    at = put_integer(at, count, sizeof(uint32_t));
    at = put_integer(at, size, sizeof(uint32_t));
    for (size_t i = 0; i < count; i++)
        at = slice_copy(put_integer(at, arguments[i].size, sizeof(uint32_t)), arguments[i]);
}

void message_put_undo(struct buffer *out, struct slice command, struct slice reply)
{
    struct wire_command wire;
    message_next_command(&command, &wire);
    encode_u8(out, 0);
    encode_u8(out, wire.database);
    encode_u32(out, wire.count + 1);
    size_t begin = encode_begin(out);
    buffer_append(out, wire.arguments);
    encode_bytes(out, reply);
    encode_end(out, begin);
}

bool message_next_command(struct slice *rest, struct wire_command *command)
{
    struct decoder in = {.rest = *rest};
    command->marks = decode_u8(&in);
    command->database = decode_u8(&in);
    command->count = decode_u32(&in);
    command->arguments = decode_bytes(&in);
    *rest = in.rest;
    return !in.failed;
}

const struct slice *message_split_arguments(const struct wire_command *command,
                                            struct argument_list *list)
{
    if (command->count == 0 || command->count > command->arguments.size / sizeof(uint32_t))
        return NULL;
    list->each = memory_grow(list->each, &list->capacity, command->count, sizeof(*list->each));
    struct decoder in = {.rest = command->arguments};
    for (size_t i = 0; i < command->count; i++)
        list->each[i] = decode_bytes(&in);
    return in.failed ? NULL : list->each;
}

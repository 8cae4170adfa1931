#include "server/queue/message.h"

static bool finish(struct decoder in, struct slice *rest)
{
    *rest = in.rest;
    return !in.failed;
}

void message_put_head(struct buffer *out, struct message_head head)
{
    encode_u8(out, head.type);
    encode_u32(out, head.desk);
    encode_u64(out, head.number);
}

bool message_next_head(struct slice *rest, struct message_head *head)
{
    struct decoder in = {.rest = *rest};
    head->type = decode_u8(&in);
    head->desk = decode_u32(&in);
    head->number = decode_u64(&in);
    return finish(in, rest);
}

void message_put_order(struct buffer *out, const struct wire_order *order)
{
    encode_u8(out, order->kind);
    encode_u64(out, order->ticket);
    encode_bytes(out, order->operations);
}

bool message_next_order(struct slice *rest, struct wire_order *order)
{
    struct decoder in = {.rest = *rest};
    order->kind = decode_u8(&in);
    order->ticket = decode_u64(&in);
    order->operations = decode_bytes(&in);
    return finish(in, rest);
}

void message_put_outcome(struct buffer *out, struct outcome outcome)
{
    encode_u8(out, outcome.kind);
    encode_bytes(out, outcome.bytes);
}

bool message_next_outcome(struct slice *rest, struct outcome *outcome)
{
    struct decoder in = {.rest = *rest};
    outcome->kind = decode_u8(&in);
    outcome->bytes = decode_bytes(&in);
    return finish(in, rest);
}

void message_put_operation(struct buffer *out, const struct operation *operation)
{
    encode_u8(out, operation->code);
    encode_u8(out, operation->database);
    encode_u8(out, operation->from);
    encode_u8(out, operation->to);
    encode_u64(out, (uint64_t)operation->start);
    encode_u64(out, (uint64_t)operation->stop);
    encode_u64(out, (uint64_t)operation->count);
    encode_bytes(out, operation->names);
    encode_bytes(out, operation->values);
}

static bool are_within(struct slice items, size_t max_size)
{
    struct slice item;
    while (items.size > max_size && message_next_item(&items, &item))
        if (item.size > max_size)
            return false;
    return true;
}

bool message_next_operation(struct slice *rest, struct operation *operation)
{
    struct decoder in = {.rest = *rest};
    operation->code = decode_u8(&in);
    operation->database = decode_u8(&in);
    operation->from = decode_u8(&in);
    operation->to = decode_u8(&in);
    operation->start = (int64_t)decode_u64(&in);
    operation->stop = (int64_t)decode_u64(&in);
    operation->count = (int64_t)decode_u64(&in);
    operation->names = decode_bytes(&in);
    operation->values = decode_bytes(&in);
    return finish(in, rest) && operation->database < LISTS_DATABASE_COUNT &&
           operation->from <= LIST_RIGHT && operation->to <= LIST_RIGHT &&
           are_within(operation->names, LISTS_MAX_NAME_SIZE) &&
           are_within(operation->values, LISTS_MAX_VALUE_SIZE);
}

void message_put_result(struct buffer *out, struct result result)
{
    encode_u8(out, result.shape);
    encode_u64(out, result.number);
    encode_bytes(out, result.values);
}

bool message_next_result(struct slice *rest, struct result *result)
{
    struct decoder in = {.rest = *rest};
    result->shape = decode_u8(&in);
    result->number = decode_u64(&in);
    result->values = decode_bytes(&in);
    return finish(in, rest);
}

bool message_next_item(struct slice *rest, struct slice *name_or_value)
{
    struct decoder in = {.rest = *rest};
    *name_or_value = decode_bytes(&in);
    return finish(in, rest);
}

struct slice message_first_item(struct slice items)
{
    struct slice item;
    message_next_item(&items, &item);
    return item;
}

size_t message_count_items(struct slice items)
{
    size_t count = 0;
    for (struct slice item; message_next_item(&items, &item);)
        count++;
    return count;
}

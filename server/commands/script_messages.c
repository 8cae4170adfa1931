#include "server/commands/script_messages.h"

#define MARKER '>'

void script_messages_add(struct buffer *messages, enum topic_kind kind, struct slice channel,
                         struct slice payload)
{
    encode_u8(messages, (uint8_t)kind);
    encode_bytes(messages, channel);
    encode_bytes(messages, payload);
}

void script_messages_put(struct buffer *reply, struct slice messages)
{
    if (messages.size == 0)
        return;
    encode_u8(reply, MARKER);
    encode_bytes(reply, messages);
}

static void reply_nothing(struct reply reply UNUSED, const struct call_result *call UNUSED)
{
}

void script_messages_publish(const struct services *services, struct client *client,
                             struct slice *reply)
{
    if (reply->size == 0 || reply->data[0] != MARKER)
        return;
    struct decoder in = {.rest = *reply};
    decode_u8(&in);
    struct decoder messages = {.rest = decode_bytes(&in)};
    *reply = in.rest;
    while (messages.rest.size > 0) {
        struct record record = {.function = PUBSUB_PUBLISH, .kind = decode_u8(&messages)};
        record.name = decode_bytes(&messages);
        record.body = decode_bytes(&messages);
        batcher_add(services->batcher, &record);
        stats_add(services->batcher->stats, STAT_PUBLISHED, 1);
    }
    if (client) {
        replies_commit(client);
        batcher_await(services->batcher, client, reply_nothing);
    } else {
        batcher_pass_over(services->batcher);
    }
}

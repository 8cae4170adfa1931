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

void script_messages_add_calls(const struct services *services, const struct client *client,
                               struct slice messages)
{
    struct batcher *batcher = services->batcher;
    struct traffic *traffic = &services->pubsub->traffic;
    traffic_advance(traffic, batcher->runner->loop->now_us);
    for (struct decoder in = {.rest = messages}; in.rest.size > 0;) {
        struct record record = {.function = PUBSUB_PUBLISH, .kind = decode_u8(&in)};
        record.name = decode_bytes(&in);
        record.body = decode_bytes(&in);
        batcher_add(batcher, &record);
        stats_add(batcher->stats, STAT_PUBLISHED, 1);
        if (traffic_count(traffic, record.body.size))
            traffic_sample(traffic, client, record.kind, record.name, record.body.size);
    }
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
    script_messages_add_calls(services, client, decode_bytes(&in));
    *reply = in.rest;
    replies_commit(client);
    batcher_await(services->batcher, client, reply_nothing);
}

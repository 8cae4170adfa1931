#include "server/commands/client_filter.h"

#include "common/codec.h"
#include "server/pubsub/pubsub.h"

void client_filter_add(struct buffer *filter, enum client_condition condition, uint64_t number,
                       struct slice text)
{
    encode_u8(filter, (uint8_t)condition);
    encode_u64(filter, number);
    encode_bytes(filter, text);
}

static bool is_among(uint64_t id, struct slice ids)
{
    for (struct decoder in = {.rest = ids}; in.rest.size > 0;)
        if (decode_u64(&in) == id)
            return true;
    return false;
}

static bool is_address(struct address address, struct slice text)
{
    return slice_equal(slice_of(address_format(&address).text), text);
}

static bool holds(const struct client *client, enum client_condition condition, uint64_t number,
                  struct slice text)
{
    switch (condition) {
    case CLIENT_HAS_ID:
        return is_among(client->id, text);
    case CLIENT_HAS_OTHER_ID:
        return client->id != number;
    case CLIENT_HAS_TYPE:
        return number == (pubsub_subscription_count(client) ? CLIENT_PUBSUB : CLIENT_NORMAL);
    case CLIENT_HAS_REMOTE:
        return is_address(connection_remote(&client->connection), text);
    case CLIENT_HAS_LOCAL:
        return is_address(connection_local(&client->connection), text);
    case CLIENT_HAS_USER:
        return slice_equal(slice_of(client_user_name(client)), text);
    case CLIENT_HAS_AGE_S:
        return client_seconds_since(client, client->connected_us) >= number;
    }
    return false;
}

bool client_filter_matches(struct slice filter, const struct client *client)
{
    for (struct decoder in = {.rest = filter}; in.rest.size > 0;) {
        enum client_condition condition = decode_u8(&in);
        uint64_t number = decode_u64(&in);
        if (!holds(client, condition, number, decode_bytes(&in)))
            return false;
    }
    return true;
}

#include "server/client_filter.h"

#include <inttypes.h>

#include "common/codec.h"
#include "server/commands/command.h"
#include "server/commands/transaction.h"

void client_filter_add(struct buffer *filter, enum client_condition condition, uint64_t number,
                       struct slice text)
{
    encode_u8(filter, (uint8_t)condition);
    encode_u64(filter, number);
    encode_bytes(filter, text);
}

static uint64_t seconds_since(const struct client *client, uint64_t then_us)
{
    return (client->connection.net->now_us - then_us) / SECOND_US;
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

/* Redis shows a client that has not signed in as the default user. */
static const char *user_name(const struct client *client)
{
    return client->identity.user ? client->identity.user->name : USER_DEFAULT_NAME;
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
        return number == (subscriber_count(&client->subscriber) ? CLIENT_PUBSUB : CLIENT_NORMAL);
    case CLIENT_HAS_REMOTE:
        return is_address(connection_remote(&client->connection), text);
    case CLIENT_HAS_LOCAL:
        return is_address(connection_local(&client->connection), text);
    case CLIENT_HAS_USER:
        return slice_equal(slice_of(user_name(client)), text);
    case CLIENT_HAS_AGE_S:
        return seconds_since(client, client->connected_us) >= number;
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

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static const char *flags_of(const struct client *client)
{
    if (client->blocked_on)
        return "b";
    if (subscriber_count(&client->subscriber) > 0)
        return client->transaction ? "Px" : "P";
    return client->transaction ? "x" : "N";
}

void client_describe(const struct client *client, struct buffer *out)
{
    const struct connection *connection = &client->connection;
    const struct subscriber_topics *topics = client->subscriber.topics;
    struct address remote = connection_remote(connection);
    struct address local = connection_local(connection);

    buffer_printf(out, "id=%" PRIu64 " addr=%s laddr=%s fd=%d name=%s", client->id,
                  address_format(&remote).text, address_format(&local).text, connection->fd,
                  or_empty(client->name));
    buffer_printf(out, " age=%" PRIu64 " idle=%" PRIu64 " flags=%s db=%u",
                  seconds_since(client, client->connected_us),
                  seconds_since(client, MAX(connection->read_us, connection->written_us)),
                  flags_of(client), client->database);
    buffer_printf(out, " sub=%u psub=%u ssub=%u multi=%" PRId64, topics[TOPIC_CHANNEL].count,
                  topics[TOPIC_PATTERN].count, topics[TOPIC_SHARD].count,
                  transaction_count(client));
    /* redis-py insists on the fields that are always 0 here. */
    buffer_printf(out, " qbuf=%zu qbuf-free=0 argv-mem=0 multi-mem=%zu obl=0 oll=0 omem=%zu",
                  connection->input.size, connection->owner_memory, connection->outbox.size);
    buffer_printf(out, " tot-mem=%zu cmd=%s user=%s resp=%d lib-name=%s lib-ver=%s\n",
                  sizeof(*client) + connection_memory(connection),
                  client->last_command ? client->last_command->name : "NULL", user_name(client),
                  client->protocol == RESP3 ? 3 : 2, or_empty(client->library_name),
                  or_empty(client->library_version));
}

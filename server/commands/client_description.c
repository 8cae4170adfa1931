#include "server/commands/client_description.h"

#include <inttypes.h>

#include "server/commands/transaction.h"

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static const char *flags_of(const struct client *client)
{
    if (client->is_blocked)
        return "b";
    if (pubsub_subscription_count(client) > 0)
        return client->transaction ? "Px" : "P";
    return client->transaction ? "x" : "N";
}

void client_describe(const struct client *client, struct buffer *out)
{
    const struct connection *connection = &client->connection;
    struct address remote = connection_remote(connection);
    struct address local = connection_local(connection);

    buffer_printf(out, "id=%" PRIu64 " addr=%s laddr=%s fd=%d name=%s", client->id,
                  address_format(&remote).text, address_format(&local).text, connection->fd,
                  or_empty(client->name));
    buffer_printf(out, " age=%" PRIu64 " idle=%" PRIu64 " flags=%s db=%u",
                  client_seconds_since(client, client->connected_us),
                  client_seconds_since(client, MAX(connection->read_us, connection->written_us)),
                  flags_of(client), client->database);
    buffer_printf(out, " sub=%u psub=%u ssub=%u multi=%" PRId64,
                  pubsub_topics(client, TOPIC_CHANNEL)->count,
                  pubsub_topics(client, TOPIC_PATTERN)->count,
                  pubsub_topics(client, TOPIC_SHARD)->count, transaction_count(client));
    /* redis-py insists on the fields that are always 0 here. */
    buffer_printf(out, " qbuf=%zu qbuf-free=0 argv-mem=0 multi-mem=%zu obl=0 oll=0 omem=%zu",
                  connection->input.size, connection->owner_memory, connection->outbox.size);
    buffer_printf(out, " tot-mem=%zu cmd=%s user=%s resp=%d lib-name=%s lib-ver=%s",
                  connection_memory(connection),
                  client->last_command ? client->last_command->name : "NULL",
                  client_user_name(client), client->protocol == RESP3 ? 3 : 2,
                  or_empty(client->library_name), or_empty(client->library_version));
    buffer_printf(out,
                  " tot-net-in=%" PRIu64 " tot-net-out=%" PRIu64 " tot-cmds=%" PRIu64 " node=%s",
                  connection->read_bytes, connection->written_bytes, client->command_count,
                  services_of(client)->node->settings->node_name);
    if (client->resumable)
        buffer_printf(out, " resume=%s", resumable_state(client));
    buffer_append(out, SLICE("\n"));
}

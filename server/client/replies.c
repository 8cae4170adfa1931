#include "server/client/replies.h"

#include "common/memory.h"

static struct pending_reply *push(struct client *client)
{
    struct reply_queue *queue = &client->replies;
    struct pending_reply *reply = memory_new(sizeof(*reply));
    *reply = (struct pending_reply){
        .client = client, .protocol = client->protocol, .is_muted = replies_are_muted(client)};
    *(queue->last ? &queue->last->next : &queue->first) = reply;
    queue->last = reply;
    queue->memory += sizeof(*reply);
    return reply;
}

/* Empties `from`, and takes over its memory if that saves a large copy. */
static void move_bytes(struct buffer *to, struct buffer *from)
{
    if (!to->data && from->size >= BUDGET_SMALL_SIZE) {
        *to = *from;
        *from = (struct buffer){0};
    } else {
        buffer_append(to, buffer_slice(from));
        from->size = 0;
    }
}

/* Moves the scratch space's reply to `place`, or sends it if there is none. */
static void take_scratch(struct client *client, struct pending_reply *place)
{
    struct client_set *set = client->set;
    if (set->reply.size > 0 && !place) {
        connection_reply(&client->connection, &set->reply);
    } else if (set->reply.size > 0 && connection_is_sending(&client->connection)) {
        client->replies.memory += set->reply.size;
        move_bytes(&place->bytes, &set->reply);
    }
    set->reply.size = 0;
    set->muted_reply.size = 0;
}

void replies_commit(struct client *client)
{
    struct pending_reply *last = client->replies.last;
    if (last && !last->is_ready && client->set->reply.size > 0) {
        last = push(client);
        last->is_ready = true;
    }
    take_scratch(client, last);
}

struct pending_reply *replies_defer(struct client *client)
{
    replies_commit(client);
    client->replies.pending++;
    return push(client);
}

struct reply replies_begin(const struct pending_reply *pending)
{
    struct client_set *set = pending->client->set;
    return (struct reply){pending->is_muted ? &set->muted_reply : &set->reply, pending->protocol};
}

/* Sends the replies that are ready at the front, as one. */
static void release(struct client *client)
{
    struct reply_queue *queue = &client->replies;
    struct buffer whole = {0};
    for (struct pending_reply *reply; (reply = queue->first) && reply->is_ready; free(reply)) {
        queue->first = reply->next;
        queue->memory -= sizeof(*reply) + reply->bytes.size;
        if (reply->bytes.data) {
            move_bytes(&whole, &reply->bytes);
            buffer_fini(&reply->bytes);
        }
    }
    if (!queue->first)
        queue->last = NULL;
    if (client->is_corked) {
        client->is_corked = false;
        queue->memory -= queue->messages.size;
        move_bytes(&whole, &queue->messages);
        buffer_fini(&queue->messages);
    }
    if (whole.data) {
        connection_reply(&client->connection, &whole);
        buffer_fini(&whole);
    }
}

void replies_complete(struct pending_reply *pending)
{
    struct client *client = pending->client;
    struct reply_queue *queue = &client->replies;
    bool is_next = pending == queue->first && !client->is_corked;
    if (pending->watcher)
        pending->watcher->on_complete(pending->watcher, client);
    take_scratch(client, is_next ? NULL : pending);
    pending->is_ready = true;
    if (--queue->pending == 0 || is_next)
        release(client);
    if (queue->pending == 0 || !is_next)
        client_count_memory(client);
    client_proceed(client);
}

void replies_note_sent(const struct client *client)
{
    const struct pending_reply *last = client->replies.last;
    if (last && !last->is_ready && last->watcher)
        last->watcher->on_sent(last->watcher);
}

void replies_cork(struct client *client)
{
    CHECK(client->replies.pending > 0);
    client->is_corked = true;
}

void replies_hold_message(struct client *client, struct slice head, struct slice body)
{
    struct connection *connection = &client->connection;
    struct buffer *messages = &client->replies.messages;
    if (!connection_is_sending(connection))
        return;
    if (connection->outbox.size + messages->size >= connection->net->max_outbox_size) {
        connection_cut(connection, STAT_CUT_OUTBOX);
        return;
    }
    buffer_append(messages, head);
    buffer_append(messages, body);
    client->replies.memory += head.size + body.size;
    client_count_memory(client);
    net_check_memory(connection->net);
}

/* Input is read into the worker's scratch space and used there. Only what is left over, an
 * unfinished request or those behind a pause, is kept with the connection. */
#include <errno.h>
#include <unistd.h>

#include "server/net/connection.h"

/* A leftover up to this size goes back to the scratch space, and a larger one is read on to. */
#define SMALL_LEFTOVER (16 * KIB)
#define TRIMMED_INPUT MIB
#define MAX_READ_AHEAD (64 * MIB)

static struct slice leftover(const struct connection *connection)
{
    struct slice input = buffer_slice(&connection->input);
    slice_take(&input, connection->input_used);
    return input;
}

/* For as long as its pause lasts. */
static bool has_enough(const struct connection *connection)
{
    return connection->is_paused &&
           leftover(connection).size > (connection->reads_ahead ? MAX_READ_AHEAD : SMALL_LEFTOVER);
}

void connection_drop_input(struct connection *connection)
{
    buffer_fini(&connection->input);
    connection->input_used = 0;
}

/* Returns what was not used. */
static struct slice offer(struct connection *connection, struct slice input)
{
    if (input.size > 0 && !connection->is_paused)
        slice_take(&input, connection->net->handlers->on_input(connection, input));
    return connection->state == CONNECTION_OPEN ? input : SLICE("");
}

static void offer_leftover(struct connection *connection)
{
    connection->is_offering = true;
    size_t unused = offer(connection, leftover(connection)).size;
    connection->is_offering = false;
    connection->input_used = connection->input.size - unused;
    /* A few bytes must not pin the buffer that a large request has left behind. */
    if (unused < connection->input_used) {
        struct buffer kept = {0};
        buffer_append(&kept, leftover(connection));
        connection_drop_input(connection);
        connection->input = kept;
        budget_end_upload(connection->net->budget, &connection->upload_turn);
    }
}

void connection_on_hang_up(struct connection *connection)
{
    if (connection->has_hung_up || connection->state != CONNECTION_OPEN)
        return;
    connection->has_hung_up = true;
    connection->net->handlers->on_hang_up(connection);
}

static void after_input(struct connection *connection)
{
    connection_charge(connection, connection->owner_memory, connection->name_memory);
    net_check_memory(connection->net);
    if (!connection->has_ended)
        return;
    connection_on_hang_up(connection);
    if (connection->state == CONNECTION_LINGERING) {
        /* A peer that closes with bytes unread resets the connection. */
        connection->was_read_out = connection->awaits_close && !connection->is_broken &&
                                   connection_unacknowledged(connection) == 0;
        connection_close(connection);
    } else if (connection->state == CONNECTION_OPEN && !connection->is_paused) {
        connection->net->handlers->on_end(connection);
    }
}

static size_t receive_raw(struct connection *connection, char *space, size_t room)
{
    ssize_t size = recv(connection->fd, space, room, 0);
    if (size <= 0) {
        connection->has_ended = size == 0 || (errno != EAGAIN && errno != EINTR);
        connection->is_broken |= size < 0 && connection->has_ended;
        return 0;
    }
    connection->read_us = connection->net->loop->now_us;
    connection->read_bytes += (size_t)size;
    stats_add(connection->net->stats, STAT_BYTES_IN, (size_t)size);
    return (size_t)size;
}

static size_t receive(struct connection *connection, char *space, size_t room)
{
    struct tls *tls = connection->tls;
    if (!tls)
        return receive_raw(connection, space, room);

    /* All of it must fit once unsealed, as no event would tell of what OpenSSL kept back. */
    char *sealed = connection->net->sealed_scratch;
    size_t size = receive_raw(connection, sealed, room - TLS_RECORD_SIZE);
    size = tls_unseal(tls, (struct slice){sealed, size}, space);
    connection->has_ended |= tls->has_ended;
    if (tls_is_established(tls))
        tls->started_us = 0;
    if (tls->failure)
        connection->net->handlers->on_limit(connection, STAT_CUT_TLS);
    if (tls->sealed.first)
        connection_write(connection);
    return size;
}

static void read_into_scratch(struct connection *connection)
{
    char *scratch = connection->net->scratch;
    struct slice earlier = leftover(connection);
    memcpy(scratch, earlier.data, earlier.size);
    size_t size = earlier.size;
    connection_drop_input(connection);
    size += receive(connection, scratch + size, NET_READ_SIZE - size);
    buffer_append(&connection->input, offer(connection, (struct slice){scratch, size}));
}

void connection_read(struct connection *connection)
{
    struct net *net = connection->net;
    struct buffer *input = &connection->input;
    if (connection->state != CONNECTION_OPEN) {
        receive_raw(connection, net->scratch, NET_READ_SIZE);
    } else if (connection->awaits_proxy_header) {
        connection_read_proxy_header(connection);
    } else if (leftover(connection).size <= SMALL_LEFTOVER) {
        read_into_scratch(connection);
    } else if (has_enough(connection)) {
        connection->is_choked = true;
    } else if (!budget_may_upload(net->budget, input->size, &connection->upload_turn,
                                  net->loop->now_us)) {
        connection->is_throttled = connection->is_choked = true;
        net_watch(net, connection);
    } else {
        input->size += receive(connection, buffer_reserve(input, NET_READ_SIZE), NET_READ_SIZE);
        offer_leftover(connection);
        /* The room for a read would be much of what many such connections hold. */
        if (input->size < TRIMMED_INPUT)
            buffer_trim(input);
    }
    after_input(connection);
}

void connection_pause(struct connection *connection)
{
    connection->is_paused = true;
}

void connection_resume(struct connection *connection)
{
    if (connection->is_paused && connection->state == CONNECTION_OPEN &&
        !list_is_linked(&connection->resume_link))
        list_append(&connection->net->resumed, &connection->resume_link);
}

void connection_resume_first(struct connection *connection)
{
    if (!connection->is_paused || connection->state != CONNECTION_OPEN)
        return;
    list_remove(&connection->resume_link);
    list_append(connection->net->resumed.next, &connection->resume_link);
}

void connection_on_resumed(struct connection *connection)
{
    connection->is_paused = false;
    offer_leftover(connection);
    connection->is_choked &= has_enough(connection);
    after_input(connection);
    connection_update_events(connection);
}

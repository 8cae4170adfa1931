#include "tests/bench/load/loop.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "common/quote.h"

#define EVENTS_PER_TURN 64

uint64_t loop_now_ns(void)
{
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

void loop_init(struct loop *loop, const struct options *options)
{
    *loop = (struct loop){
        .options = options,
        .protocol = options->nats ? &nats_protocol : &resp_protocol,
        .epoll = epoll_create1(0),
    };
    CHECK(loop->epoll >= 0);
    for (size_t i = 0; i < options->servers.count; i++)
        endpoint_init(&loop->servers[i], options->servers.items[i], options);
}

void loop_fini(struct loop *loop)
{
    for (size_t i = 0; i < loop->options->servers.count; i++)
        endpoint_fini(&loop->servers[i]);
    buffer_fini(&loop->input);
    close(loop->epoll);
}

static void watch(struct connection *connection, int operation)
{
    struct epoll_event event = {EPOLLIN | (connection->awaits_room ? EPOLLOUT : 0), {connection}};
    CHECK(epoll_ctl(connection->loop->epoll, operation, connection->transport.socket, &event) == 0);
}

static void write_unsent(struct connection *connection)
{
    transport_send(&connection->transport, &connection->unsent);
    if (connection->awaits_room != (connection->unsent.size > 0)) {
        connection->awaits_room = !connection->awaits_room;
        watch(connection, EPOLL_CTL_MOD);
    }
}

static void read_input(struct connection *connection)
{
    struct buffer *input = &connection->loop->input;
    input->size = 0;
    buffer_append(input, buffer_slice(&connection->unread));
    transport_receive(&connection->transport, input);
    connection->loop->heard_ns = loop_now_ns();

    struct slice rest = buffer_slice(input);
    for (size_t before = 0; rest.size > 0 && rest.size != before;) {
        before = rest.size;
        connection->on_input(connection, &rest);
    }
    connection->unread.size = 0;
    buffer_append(&connection->unread, rest);
}

bool loop_turn(struct loop *loop, uint64_t deadline_ns)
{
    uint64_t now_ns = loop_now_ns();
    uint64_t give_up_ns = loop->heard_ns + loop->options->patience_ms * MILLISECOND_NS;
    uint64_t wait_ns = MAX(MIN(deadline_ns, give_up_ns), now_ns) - now_ns;
    struct timespec wait = {(time_t)(wait_ns / SECOND_NS), (long)(wait_ns % SECOND_NS)};

    struct epoll_event events[EVENTS_PER_TURN];
    int count = epoll_pwait2(loop->epoll, events, EVENTS_PER_TURN, &wait, NULL);
    if (count < 0 && errno != EINTR)
        err(EXIT_FAILURE, "epoll_pwait2");
    for (int i = 0; i < count; i++) {
        if (events[i].events & EPOLLOUT)
            write_unsent(events[i].data.ptr);
        if (events[i].events & ~(uint32_t)EPOLLOUT)
            read_input(events[i].data.ptr);
    }
    return count != 0 || now_ns < give_up_ns;
}

void loop_await_replies(struct loop *loop)
{
    loop->heard_ns = loop_now_ns();
    while (loop->replies_due > 0)
        if (!loop_turn(loop, NEVER))
            errx(EXIT_FAILURE, "%zu replies never came", loop->replies_due);
}

void connection_init(struct connection *connection, struct loop *loop, size_t place)
{
    *connection = (struct connection){.loop = loop, .on_input = connection_take_replies};
    transport_init(&connection->transport, &loop->servers[place % loop->options->servers.count]);
    watch(connection, EPOLL_CTL_ADD);

    loop->protocol->greet(&connection->request, loop->options);
    if (connection->request.replies > 0)
        connection_send(connection);
}

void connection_fini(struct connection *connection)
{
    transport_fini(&connection->transport);
    buffer_fini(&connection->request.bytes);
    buffer_fini(&connection->unread);
}

struct request *connection_new_request(struct connection *connection)
{
    connection->request.bytes.size = 0;
    connection->request.replies = 0;
    return &connection->request;
}

void connection_set_request(struct connection *connection, const struct request *request)
{
    buffer_append(&connection_new_request(connection)->bytes, buffer_slice(&request->bytes));
    connection->request.replies = request->replies;
}

void connection_send(struct connection *connection)
{
    if (connection->unsent.size > 0)
        errx(EXIT_FAILURE, "the server answered commands that were not yet sent");
    connection->unsent = buffer_slice(&connection->request.bytes);
    connection->replies_due += connection->request.replies;
    connection->loop->replies_due += connection->request.replies;
    write_unsent(connection);
}

void connection_take_some_replies(struct connection *connection, struct slice *input, size_t most)
{
    struct slice before = *input;
    size_t count = connection->loop->protocol->read_replies(&connection->reader, input, most);
    if (count > connection->replies_due)
        errx(EXIT_FAILURE, "the server sent something unasked: %s", quote(before).text);
    connection->replies_due -= count;
    connection->loop->replies_due -= count;
}

void connection_take_replies(struct connection *connection, struct slice *input)
{
    connection_take_some_replies(connection, input, SIZE_MAX);
}

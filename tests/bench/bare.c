/* fanbus-bare PORT: the least that can serve fanbus-load's publishes, to show what the kernel
 * allows. It makes a broker's system calls and hardly anything else: it has no limits, copies no
 * message, waits in a write, and takes the digits of a channel for its place in an array. */
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/memory.h"
#include "server/resp/parser.h"
#include "server/resp/reply.h"

#define MAX_EVENTS 1024
#define MAX_CHANNELS 1000
#define MAX_SUBSCRIBERS 100
#define MAX_VECTORS 1024
#define READ_SIZE (256 * KIB)
#define WRITE_SIZE (192 * KIB)

struct client {
    int socket;
    struct buffer input;
    size_t used; /* of `input`; messages point into it until the turn ends */
    struct resp_progress progress;
    struct buffer replies;
    struct iovec vectors[MAX_VECTORS];
    size_t vector_count;
    size_t message_bytes;
};

struct channel {
    struct client *subscribers[MAX_SUBSCRIBERS];
    size_t count;
};

struct server {
    int epoll;
    int listener;
    struct request request;
    struct channel channels[MAX_CHANNELS];
    struct buffer due; /* of struct client *: those who have been given messages in this turn */
};

static void write_messages(struct client *client)
{
    struct msghdr message = {.msg_iov = client->vectors, .msg_iovlen = client->vector_count};
    if (client->vector_count > 0 && sendmsg(client->socket, &message, 0) < 0)
        err(EXIT_FAILURE, "sendmsg");
    client->vector_count = client->message_bytes = 0;
}

static void deliver(struct server *server, struct client *client, struct slice bulks)
{
    struct slice opening = SLICE("*3\r\n$7\r\nmessage\r\n");
    if (client->vector_count == 0)
        memcpy(buffer_extend(&server->due, sizeof(client)), &client, sizeof(client));
    client->vectors[client->vector_count++] = (struct iovec){(void *)opening.data, opening.size};
    client->vectors[client->vector_count++] = (struct iovec){(void *)bulks.data, bulks.size};
    client->message_bytes += bulks.size;
    if (client->vector_count == MAX_VECTORS || client->message_bytes >= WRITE_SIZE)
        write_messages(client);
}

static struct channel *find_channel(struct server *server, struct slice name)
{
    size_t number = 0;
    for (size_t i = strlen("bus."); i < name.size; i++)
        number = 10 * number + (size_t)(name.data[i] - '0');
    if (number >= MAX_CHANNELS)
        errx(EXIT_FAILURE, "there are more than %d channels", MAX_CHANNELS);
    return &server->channels[number];
}

static void publish(struct server *server, struct client *client, struct slice bytes)
{
    const struct channel *channel = find_channel(server, server->request.arguments[1]);
    slice_take(&bytes, strlen("*3\r\n$7\r\nPUBLISH\r\n"));
    for (size_t i = 0; i < channel->count; i++)
        deliver(server, channel->subscribers[i], bytes);
    reply_integer((struct reply){&client->replies, RESP2}, (int64_t)channel->count);
}

static void subscribe(struct server *server, struct client *client)
{
    struct channel *channel = find_channel(server, server->request.arguments[1]);
    if (channel->count == MAX_SUBSCRIBERS)
        errx(EXIT_FAILURE, "a channel has more than %d subscribers", MAX_SUBSCRIBERS);
    channel->subscribers[channel->count++] = client;
}

static void serve(struct server *server, struct client *client)
{
    static const struct resp_limits limits = {3, GIB, GIB, false};
    ssize_t size = recv(client->socket, buffer_reserve(&client->input, READ_SIZE), READ_SIZE, 0);
    if (size <= 0) {
        epoll_ctl(server->epoll, EPOLL_CTL_DEL, client->socket, NULL);
        return;
    }
    client->input.size += (size_t)size;
    struct slice rest = buffer_slice(&client->input);
    while ((size = resp_parse(&server->request, &client->progress, rest, &limits)) > 0) {
        struct slice bytes = slice_take(&rest, (size_t)size);
        if (server->request.count == 3) {
            publish(server, client, bytes);
            continue;
        }
        if (server->request.count == 2)
            subscribe(server, client);
        buffer_append(&client->replies, SLICE("+OK\r\n"));
    }
    client->used = client->input.size - rest.size;
}

static void end_turn(struct client *client)
{
    if (client->replies.size > 0 &&
        send(client->socket, client->replies.data, client->replies.size, 0) < 0)
        err(EXIT_FAILURE, "send");
    client->replies.size = 0;
    client->input.size -= client->used;
    memmove(client->input.data, client->input.data + client->used, client->input.size);
    client->used = 0;
}

static void watch(const struct server *server, int socket, struct client *client)
{
    CHECK(epoll_ctl(server->epoll, EPOLL_CTL_ADD, socket,
                    &(struct epoll_event){EPOLLIN, {client}}) == 0);
}

static void accept_client(const struct server *server)
{
    struct client *client = NEW(struct client);
    client->socket = accept(server->listener, NULL, NULL);
    setsockopt(client->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    watch(server, client->socket, client);
}

static void turn(struct server *server)
{
    struct epoll_event events[MAX_EVENTS];
    int count = epoll_wait(server->epoll, events, MAX_EVENTS, -1);
    for (int i = 0; i < count; i++)
        if (events[i].data.ptr)
            serve(server, events[i].data.ptr);
        else
            accept_client(server);

    struct client **due = (void *)server->due.data;
    for (size_t i = 0; i < server->due.size / sizeof(*due); i++)
        write_messages(due[i]);
    server->due.size = 0;
    for (int i = 0; i < count; i++)
        if (events[i].data.ptr)
            end_turn(events[i].data.ptr);
}

int main(int count, char **arguments)
{
    static struct server server;
    uint64_t port;
    if (count != 2 || slice_to_unsigned(slice_of(arguments[1]), &port) < 0 || port > UINT16_MAX)
        errx(EXIT_FAILURE, "usage: fanbus-bare PORT");
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    server.listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(server.listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(server.listener, SOMAXCONN) < 0)
        err(EXIT_FAILURE, "port %s", arguments[1]);
    server.epoll = epoll_create1(0);
    watch(&server, server.listener, NULL);
    for (;;)
        turn(&server);
}

#include "cluster/bus_socket.h"

#include <netinet/in.h>
#include <nng/protocol/bus0/bus.h>

#include "cluster/bus_greetings.h"
#include "cluster/bus_tasks.h"
#include "common/memory.h"

#define RECEIVE_QUEUE_FRAMES 256
#define SEND_QUEUE_FRAMES 32

/* Redialing cannot be turned off, only put off, and NNG 1.5.2 ignores even that half of the time.
 */
#define NEVER_MS (INT32_MAX / 4)

struct url {
    char text[sizeof("tls+tcp://") + sizeof(struct address_text)];
};

static struct url url_of(const struct address *address, bool has_tls)
{
    struct url url;
    snprintf(url.text, sizeof(url.text), "%stcp://%s", has_tls ? "tls+" : "",
             address_format(address).text);
    return url;
}

static struct address address_of_end(nng_pipe pipe, const char *end)
{
    nng_sockaddr found;
    if (nng_pipe_get_addr(pipe, end, &found) != 0)
        return (struct address){.host = "unknown"};
    if (found.s_family == NNG_AF_INET) {
        struct sockaddr_in v4 = {.sin_family = AF_INET,
                                 .sin_port = found.s_in.sa_port,
                                 .sin_addr.s_addr = found.s_in.sa_addr};
        return address_from_socket((struct sockaddr *)&v4);
    }
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = found.s_in6.sa_port};
    memcpy(&v6.sin6_addr, found.s_in6.sa_addr, sizeof(v6.sin6_addr));
    return address_from_socket((struct sockaddr *)&v6);
}

void bus_watcher_init(struct bus_watcher *watcher, uv_loop_t *loop, void *context,
                      void (*on_event)(struct task *task))
{
    *watcher = (struct bus_watcher){.context = context, .on_event = on_event};
    mailbox_init(&watcher->mailbox, loop);
    pthread_mutex_init(&watcher->lock, NULL);
}

void bus_watcher_fini(struct bus_watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    mailbox_fini(&watcher->mailbox);
    map_fini(&watcher->unspent);
    pthread_mutex_unlock(&watcher->lock);
    pthread_mutex_destroy(&watcher->lock);
}

/* Returns false if it was spent already. Ids have 31 bits, so the map needs nothing but hashes. */
static bool spend(struct bus_watcher *watcher, nng_dialer dialer)
{
    pthread_mutex_lock(&watcher->lock);
    struct map_slot *slot = map_first(&watcher->unspent, dialer.id);
    if (slot)
        map_remove(&watcher->unspent, slot);
    pthread_mutex_unlock(&watcher->lock);
    return slot != NULL;
}

/* Whoever has the address by the time of a redial would get our broadcasts without any proof. That
 * must not depend on nng_workarounds.c alone, which relies on NNG's internals. */
static void on_dialed(nng_pipe pipe, nng_pipe_ev kind UNUSED, void *watcher)
{
    if (!spend(watcher, nng_pipe_dialer(pipe)))
        nng_pipe_close(pipe);
}

/* Like on_dialed(), runs on one of NNG's threads. */
static void on_pipe_event(nng_pipe pipe, nng_pipe_ev kind, void *argument)
{
    struct bus_watcher *watcher = argument;
    struct bus_event *event = NEW(struct bus_event);
    event->context = watcher->context;
    event->is_open = kind != NNG_PIPE_EV_REM_POST;
    event->pipe = pipe;
    event->dialer = nng_pipe_dialer(pipe);
    bool was_dialed = nng_dialer_id(event->dialer) > 0;
    if (event->is_open)
        event->address = address_of_end(pipe, was_dialed ? NNG_OPT_LOCADDR : NNG_OPT_REMADDR);
    if (event->is_open && !was_dialed)
        bus_greetings_finish(&event->address);
    event->address.port = 0;
    pthread_mutex_lock(&watcher->lock);
    mailbox_post(&watcher->mailbox, &event->task, watcher->on_event);
    pthread_mutex_unlock(&watcher->lock);
}

/* Raw, because a cooked socket copies each frame for each peer. */
static nng_socket open_socket(struct bus_watcher *watcher, nng_pipe_ev opening, size_t max_frame)
{
    nng_socket socket;
    CHECK(nng_bus0_open_raw(&socket) == 0);
    CHECK(nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, max_frame) == 0);
    CHECK(nng_pipe_notify(socket, opening, on_pipe_event, watcher) == 0);
    CHECK(nng_pipe_notify(socket, NNG_PIPE_EV_REM_POST, on_pipe_event, watcher) == 0);
    return socket;
}

nng_socket bus_socket_open_inbox(struct bus_watcher *watcher)
{
    /* The early event, so that a pipe is announced before any frame comes from it. */
    nng_socket socket = open_socket(watcher, NNG_PIPE_EV_ADD_PRE, CLUSTER_MAX_FRAME_SIZE);
    CHECK(nng_socket_set_int(socket, NNG_OPT_RECVBUF, RECEIVE_QUEUE_FRAMES) == 0);
    return socket;
}

nng_socket bus_socket_open_sender(struct bus_watcher *watcher)
{
    /* An inbox never sends, so any real frame shows that this is not one, and closes the pipe. */
    nng_socket socket = open_socket(watcher, NNG_PIPE_EV_ADD_POST, 1);
    CHECK(nng_pipe_notify(socket, NNG_PIPE_EV_ADD_PRE, on_dialed, watcher) == 0);
    CHECK(nng_socket_set_int(socket, NNG_OPT_SENDBUF, SEND_QUEUE_FRAMES) == 0);
    return socket;
}

int bus_socket_listen(nng_socket socket, const struct address *address, bool has_tls)
{
    return nng_listen(socket, url_of(address, has_tls).text, NULL, 0);
}

int bus_socket_dial(struct bus_watcher *watcher, nng_socket socket, const struct address *address,
                    bool has_tls, nng_dialer *dialer)
{
    int error = nng_dialer_create(dialer, socket, url_of(address, has_tls).text);
    if (error != 0)
        return error;
    CHECK(nng_dialer_set_ms(*dialer, NNG_OPT_RECONNMINT, NEVER_MS) == 0);
    CHECK(nng_dialer_set_ms(*dialer, NNG_OPT_RECONNMAXT, NEVER_MS) == 0);
    pthread_mutex_lock(&watcher->lock);
    map_add(&watcher->unspent, dialer->id, (union map_value){0});
    pthread_mutex_unlock(&watcher->lock);
    return nng_dialer_start(*dialer, NNG_FLAG_NONBLOCK);
}

void bus_socket_hang_up(struct bus_watcher *watcher, nng_dialer dialer)
{
    spend(watcher, dialer);
    nng_dialer_close(dialer);
}

/* nng_stat_find_dialer() gives the first dialer, whichever is asked for. */
static nng_stat *find_dialer(nng_stat *stats, nng_dialer dialer)
{
    nng_stat *scope = nng_stat_child(stats);
    for (; scope; scope = nng_stat_next(scope)) {
        nng_stat *id = nng_stat_find(scope, "id");
        /* Only 32 bits of an id's value are set. */
        if (strcmp(nng_stat_name(scope), "dialer") == 0 && id &&
            (uint32_t)nng_stat_value(id) == dialer.id)
            break;
    }
    return scope;
}

bool bus_socket_dial_failed(nng_stat *stats, nng_dialer dialer, enum link_failure *failure)
{
    static const struct {
        const char *counter;
        enum link_failure failure;
    } failures[] = {
        {"refused", LINK_REFUSED}, {"disconnect", LINK_REJECTED}, {"proto", LINK_REJECTED},
        {"auth", LINK_REJECTED},   {"timeout", LINK_UNREACHABLE}, {"other", LINK_UNREACHABLE},
    };
    nng_stat *scope = find_dialer(stats, dialer);
    for (size_t i = 0; scope && i < COUNT_OF(failures); i++) {
        nng_stat *counter = nng_stat_find(scope, failures[i].counter);
        *failure = failures[i].failure;
        if (counter && nng_stat_value(counter) > 0)
            return true;
    }
    return false;
}

void bus_socket_send(nng_socket socket, nng_aio *aio, struct slice frame)
{
    nng_msg *message;
    CHECK(nng_msg_alloc(&message, frame.size) == 0);
    memcpy(nng_msg_body(message), frame.data, frame.size);
    nng_aio_set_msg(aio, message);

    struct bus_tasks tasks;
    bus_tasks_collect(&tasks);
    nng_send_aio(socket, aio);
    bus_tasks_run(&tasks);
    nng_aio_wait(aio);
    if (nng_aio_result(aio) != 0)
        nng_msg_free(message);
}

#include "cluster/bus.h"

#include <errno.h>

#include "cluster/bus_greetings.h"
#include "cluster/bus_poller.h"
#include "cluster/bus_reader.h"
#include "cluster/bus_socket.h"
#include "cluster/bus_tasks.h"
#include "cluster/bus_tls_engine.h"
#include "cluster/nng_workarounds.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/ring.h"

#define FRAMES_PER_TURN 32

/* Replies wait until a member whose connection closed is known to be dead. So after a close, NNG's
 * news is fetched sooner than the next tick: at first after this long, then twice as long. */
#define FIRST_CHECK_MS 1
#define LAST_CHECK_MS 16

enum link_state {
    LINK_PENDING,
    LINK_UP,
    LINK_DOWN,
};

struct link {
    struct list link;
    uint64_t id;
    enum link_kind kind;
    enum link_state state;
    nng_socket socket;
    nng_dialer dialer;
};

struct bus {
    struct log *log;
    struct cluster *cluster; /* NULL unless started */
    struct bus_watcher watcher;
    nng_aio *aio;
    bool has_tls;
    uv_poll_t poller_poll;

    nng_socket inbox;
    struct bus_reader reader;
    uv_poll_t reader_poll;
    struct ring closed_pipes;

    nng_socket broadcast;
    struct list links;
    uv_timer_t check_timer;
    uint64_t check_ms;
};

static struct link *link_of(struct list *link)
{
    return CONTAINER_OF(link, struct link, link);
}

static struct link *find_link(const struct bus *bus, uint64_t id)
{
    LIST_FOR_EACH (link, &bus->links)
        if (link_of(link)->id == id)
            return link_of(link);
    return NULL;
}

static void dial(void *context, uint64_t id, enum link_kind kind, const struct address *address)
{
    struct bus *bus = context;
    struct link *link = NEW(struct link);
    link->id = id;
    link->kind = kind;
    link->socket = kind == LINK_DIRECT ? bus_socket_open_sender(&bus->watcher) : bus->broadcast;
    list_append(&bus->links, &link->link);
    int error = bus_socket_dial(&bus->watcher, link->socket, address, bus->has_tls, &link->dialer);
    if (error != 0)
        log_warning(bus->log, "cannot dial %s: %s", address_format(address).text,
                    nng_strerror(error));
}

static void hang_up(void *context, uint64_t id)
{
    struct bus *bus = context;
    struct link *link = find_link(bus, id);
    if (!link)
        return;
    bus_socket_hang_up(&bus->watcher, link->dialer);
    if (link->kind == LINK_DIRECT)
        nng_close(link->socket);
    list_remove(&link->link);
    free(link);
}

static void send_direct(void *context, uint64_t id, struct slice frame)
{
    struct bus *bus = context;
    bus_socket_send(find_link(bus, id)->socket, bus->aio, frame);
}

static void broadcast(void *context, struct slice frame)
{
    struct bus *bus = context;
    bus_socket_send(bus->broadcast, bus->aio, frame);
}

static void close_pipe(void *context UNUSED, uint64_t id)
{
    nng_pipe_close((nng_pipe){(uint32_t)id});
}

struct cluster_network bus_network(struct bus *bus)
{
    return (struct cluster_network){bus, dial, hang_up, send_direct, broadcast, close_pipe};
}

/* The cluster may hang up any link meanwhile. */
static void report_link_up(struct bus *bus, struct link *link, const struct address *local)
{
    link->state = LINK_UP;
    cluster_on_link_up(bus->cluster, link->id, local, clock_now_us());
}

/* Likewise. */
static void report_link_down(struct bus *bus, struct link *link, enum link_failure failure)
{
    link->state = LINK_DOWN;
    cluster_on_link_down(bus->cluster, link->id, failure, clock_now_us());
}

static void on_check_timer(uv_timer_t *timer);

static void check_in(struct bus *bus, uint64_t delay_ms)
{
    bus->check_ms = delay_ms;
    if (delay_ms <= LAST_CHECK_MS)
        uv_timer_start(&bus->check_timer, on_check_timer, delay_ms, 0);
}

static void on_link_event(struct bus *bus, const struct bus_event *event)
{
    LIST_FOR_EACH (each, &bus->links) {
        struct link *link = link_of(each);
        if (link->dialer.id != event->dialer.id || link->state == LINK_DOWN)
            continue;
        if (event->is_open) {
            report_link_up(bus, link, &event->address);
        } else {
            report_link_down(bus, link, LINK_CLOSED);
            check_in(bus, FIRST_CHECK_MS);
        }
        return;
    }
}

static void on_inbox_event(struct bus *bus, const struct bus_event *event)
{
    if (event->is_open) {
        cluster_on_pipe_open(bus->cluster, event->pipe.id, &event->address, clock_now_us());
    } else {
        /* Its last frames may still be in the inbox. */
        *(nng_pipe *)ring_push(&bus->closed_pipes) = event->pipe;
    }
}

static void on_event(struct task *task)
{
    struct bus_event *event = CONTAINER_OF(task, struct bus_event, task);
    struct bus *bus = event->context;
    if (bus->cluster && nng_dialer_id(event->dialer) > 0)
        on_link_event(bus, event);
    else if (bus->cluster)
        on_inbox_event(bus, event);
    free(event);
}

/* Returns whether that emptied the inbox. */
static bool receive_frames(struct bus *bus)
{
    nng_msg *frames[FRAMES_PER_TURN];
    size_t count = bus_reader_take(&bus->reader, frames, FRAMES_PER_TURN);

    /* By now the opening of each pipe that they came on has been posted. */
    mailbox_run(&bus->watcher.mailbox);
    for (size_t i = 0; i < count; i++) {
        struct slice frame = {nng_msg_body(frames[i]), nng_msg_len(frames[i])};
        cluster_on_frame(bus->cluster, nng_msg_get_pipe(frames[i]).id, frame, clock_now_us());
        nng_msg_free(frames[i]);
    }
    return count < FRAMES_PER_TURN;
}

static void on_bell(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct bus *bus = CONTAINER_OF(poll, struct bus, reader_poll);
    bus_reader_silence(&bus->reader);
    receive_frames(bus);
}

static void on_sockets_ready(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct bus *bus = CONTAINER_OF(poll, struct bus, poller_poll);
    struct bus_tasks tasks;
    bus_tasks_collect(&tasks);
    bus_poller_run();
    bus_tasks_run(&tasks);
    receive_frames(bus);
}

struct bus *bus_new(uv_loop_t *loop, struct log *log)
{
    struct bus *bus = NEW(struct bus);
    bus->log = log;
    bus->closed_pipes = RING_OF(nng_pipe);
    list_init(&bus->links);
    bus_watcher_init(&bus->watcher, loop, bus, on_event);
    nng_workarounds_init();
    CHECK(nng_aio_alloc(&bus->aio, NULL, NULL) == 0);
    bus->inbox = bus_socket_open_inbox(&bus->watcher);
    bus->broadcast = bus_socket_open_sender(&bus->watcher);
    uv_timer_init(loop, &bus->check_timer);
    bus_reader_init(&bus->reader, bus->inbox);
    CHECK(uv_poll_init(loop, &bus->reader_poll, bus->reader.bell) == 0);
    CHECK(uv_poll_init(loop, &bus->poller_poll, bus_poller_descriptor()) == 0);
    return bus;
}

void bus_use_tls(struct bus *bus, SSL_CTX *context)
{
    bus_tls_engine_use(context);
    bus->has_tls = true;
}

int bus_start(struct bus *bus, struct cluster *cluster, const struct address *address)
{
    bus->cluster = cluster;
    uv_poll_start(&bus->reader_poll, UV_READABLE, on_bell);
    uv_poll_start(&bus->poller_poll, UV_READABLE, on_sockets_ready);
    int error = bus_socket_listen(bus->inbox, address, bus->has_tls);
    if (error == 0)
        return 0;
    log_error(bus->log, "cannot listen for peers on %s: %s", address_format(address).text,
              nng_strerror(error));
    return -EIO;
}

static struct link *find_failed_dial(const struct bus *bus, nng_stat **stats,
                                     enum link_failure *failure)
{
    LIST_FOR_EACH (each, &bus->links) {
        struct link *link = link_of(each);
        if (link->state == LINK_PENDING && (*stats || nng_stats_get(stats) == 0) &&
            bus_socket_dial_failed(*stats, link->dialer, failure))
            return link;
    }
    return NULL;
}

static void report_failed_dials(struct bus *bus)
{
    nng_stat *stats = NULL;
    enum link_failure failure;
    for (struct link *link; (link = find_failed_dial(bus, &stats, &failure));)
        report_link_down(bus, link, failure);
    if (stats)
        nng_stats_free(stats);
}

static void report_closed_pipes(struct bus *bus)
{
    size_t closed = bus->closed_pipes.count;
    if (closed == 0)
        return;
    bus_reader_sync(&bus->reader);
    if (!receive_frames(bus))
        return;
    for (; closed > 0; closed--) {
        cluster_on_pipe_closed(bus->cluster, ((nng_pipe *)ring_at(&bus->closed_pipes, 0))->id);
        ring_pop(&bus->closed_pipes);
    }
}

static void report_endings(struct bus *bus)
{
    mailbox_run(&bus->watcher.mailbox);
    report_failed_dials(bus);
    report_closed_pipes(bus);
}

static void on_check_timer(uv_timer_t *timer)
{
    struct bus *bus = CONTAINER_OF(timer, struct bus, check_timer);
    check_in(bus, 2 * bus->check_ms);
    report_endings(bus);
}

void bus_tick(struct bus *bus)
{
    report_endings(bus);
    bus_greetings_tick(cluster_tick_us(bus->cluster));
}

void bus_close(struct bus *bus)
{
    bus->cluster = NULL;
    CHECK(list_is_empty(&bus->links));
    uv_close((uv_handle_t *)&bus->reader_poll, NULL);
    uv_close((uv_handle_t *)&bus->poller_poll, NULL);
    uv_close((uv_handle_t *)&bus->check_timer, NULL);
    /* No event is posted once the sockets have closed. NNG's threads end with the process, because
     * nng_fini() frees what they still need for a connection that was in its greeting. */
    nng_close(bus->inbox);
    nng_close(bus->broadcast);
    bus_reader_fini(&bus->reader);
    nng_aio_free(bus->aio);
    mailbox_close(&bus->watcher.mailbox);
}

void bus_free(struct bus *bus)
{
    bus_watcher_fini(&bus->watcher);
    ring_fini(&bus->closed_pipes);
    free(bus);
}

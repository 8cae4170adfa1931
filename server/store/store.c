#include "server/store/store.h"

#include <errno.h>

#include "common/memory.h"
#include "server/store/folder.h"
#include "server/store/leader_tracker.h"

/* After a failed commit. If the next fails too, a request may be the cause, so the pause is long
 * enough for sessions to give theirs up. */
#define FIRST_RETRY_MS 100
#define LATER_RETRY_MS (SESSION_PATIENCE_US / MILLISECOND_US + 1000)
#define RECENT_FAILURE_US (2 * SECOND_US)

struct store {
    struct store_options options;
    struct membership *membership;
    struct leader_tracker tracker;
    struct store_worker **workers;
    struct store_thread *thread; /* NULL unless this is the queue node */
    uv_timer_t retry_timer;
    uint64_t retried_us;
    bool is_closed;
};

/* A call on another thread. */
struct hop {
    struct task task;
    struct store *store;
    void (*run)(const struct hop *hop);
    struct blob *blob; /* may be NULL */
    uint64_t number;   /* a peer, a route, a worker or an epoch */
    int state;
};

static size_t size_of(const struct hop *hop)
{
    return hop->blob && hop->blob->bytes.size >= BUDGET_SMALL_SIZE ? hop->blob->bytes.size : 0;
}

static struct task *pack(struct store *store, struct hop contents)
{
    struct hop *hop = memory_new(sizeof(*hop));
    *hop = contents;
    hop->store = store;
    if (hop->blob)
        blob_ref(hop->blob);
    if (size_of(hop) > 0)
        budget_add(store->options.server.budget, size_of(hop));
    return &hop->task;
}

static void on_hop(struct task *task)
{
    struct hop *hop = CONTAINER_OF(task, struct hop, task);
    hop->run(hop);
    if (size_of(hop) > 0)
        budget_release(hop->store->options.server.budget, size_of(hop));
    blob_unref(hop->blob);
    free(hop);
}

static void post_to_server(struct store *store, struct hop contents)
{
    if (store->thread && !store->is_closed)
        mailbox_post(&store->thread->mailbox, pack(store, contents), on_hop);
}

static void post_to_tracker(struct store *store, struct hop contents)
{
    mailbox_post(&store->options.loop->mailbox, pack(store, contents), on_hop);
}

static void post_to_worker(struct store *store, struct hop contents)
{
    if (contents.number < store->options.worker_count && !store->is_closed)
        loop_post(store->options.loop, store->workers[contents.number]->clients->net.loop,
                  pack(store, contents), on_hop);
}

static void send_unicast(void *context, uint64_t peer, struct blob *message)
{
    membership_send_unicast(((struct store *)context)->membership, peer, message);
}

static void run_session_message(const struct hop *hop)
{
    session_on_message(&hop->store->workers[hop->number]->session, hop->blob->bytes);
}

static void to_session(void *store, uint32_t worker, struct blob *message)
{
    post_to_worker(store,
                   (struct hop){.run = run_session_message, .blob = message, .number = worker});
}

static void run_route(const struct hop *hop)
{
    struct route route;
    memcpy(&route, hop->blob->bytes.data, sizeof(route));
    store_worker_set_route(hop->store->workers[hop->number], &route);
}

static void on_route(void *context, const struct route *route)
{
    struct store *store = context;
    struct blob *copy = blob_copy((struct slice){(const char *)route, sizeof(*route)});
    for (size_t i = 0; i < store->options.worker_count; i++)
        post_to_worker(store, (struct hop){.run = run_route, .blob = copy, .number = i});
    blob_unref(copy);
}

static void on_retry_timer(uv_timer_t *timer)
{
    struct store *store = CONTAINER_OF(timer, struct store, retry_timer);
    store->retried_us = loop_read_clock(store->options.loop);
    tracker_retry(&store->tracker);
}

static void run_open_failure(const struct hop *hop)
{
    struct store *store = hop->store;
    if (store->is_closed)
        return;
    tracker_on_failure(&store->tracker, hop->blob->bytes);
    uv_timer_start(&store->retry_timer, on_retry_timer, FIRST_RETRY_MS, 0);
}

static void run_server_message(const struct hop *hop)
{
    struct buffer error = {0};
    store_thread_on_message(hop->store->thread, hop->number, hop->blob, &error);
    if (error.size > 0) {
        struct blob *text = blob_from_buffer(&error);
        post_to_tracker(hop->store, (struct hop){.run = run_open_failure, .blob = text});
        blob_unref(text);
    }
    buffer_fini(&error);
}

static void to_server(void *store, uint64_t peer, struct blob *message)
{
    post_to_server(store, (struct hop){.run = run_server_message, .blob = message, .number = peer});
}

static void run_set_open(const struct hop *hop)
{
    server_set_open(&hop->store->thread->server, hop->state);
}

static void set_open(void *store, bool is_open)
{
    post_to_server(store, (struct hop){.run = run_set_open, .state = is_open});
}

static void run_from_server(const struct hop *hop)
{
    tracker_from_server(&hop->store->tracker, hop->number, hop->blob);
}

static void from_server(void *store, uint64_t peer, struct blob *message)
{
    post_to_tracker(store, (struct hop){.run = run_from_server, .blob = message, .number = peer});
}

static void run_epoch(const struct hop *hop)
{
    struct store *store = hop->store;
    tracker_on_epoch(&store->tracker, hop->number, hop->state);
    if (!hop->state || store->is_closed)
        return;
    bool is_again = store->retried_us + RECENT_FAILURE_US > loop_read_clock(store->options.loop);
    uv_timer_start(&store->retry_timer, on_retry_timer, is_again ? LATER_RETRY_MS : FIRST_RETRY_MS,
                   0);
}

static void on_epoch(void *store, uint64_t epoch, bool has_failed)
{
    post_to_tracker(store, (struct hop){.run = run_epoch, .number = epoch, .state = has_failed});
}

static void run_from_session(const struct hop *hop)
{
    tracker_from_session(&hop->store->tracker, hop->number, hop->blob);
}

void store_from_session(struct store *store, struct loop *from, uint64_t route_id,
                        struct blob *message)
{
    struct hop contents = {.run = run_from_session, .blob = message, .number = route_id};
    loop_post(from, store->options.loop, pack(store, contents), on_hop);
}

static void on_unicast(void *store, uint64_t peer, struct blob *message)
{
    tracker_on_unicast(&((struct store *)store)->tracker, peer, message);
}

static void run_peer(const struct hop *hop)
{
    server_on_peer(&hop->store->thread->server, hop->number, (enum peer_state)hop->state);
}

static void on_peer(void *store, uint64_t peer, enum peer_state state)
{
    post_to_server(store, (struct hop){.run = run_peer, .number = peer, .state = (int)state});
    tracker_on_peer(&((struct store *)store)->tracker, peer, state);
}

struct cluster_peer_callbacks store_peer_callbacks(struct store *store)
{
    return (struct cluster_peer_callbacks){store, on_unicast, on_peer};
}

struct store *store_new(const struct store_options *options)
{
    static const struct tracker_handlers handlers = {send_unicast, to_session, on_route, to_server,
                                                     set_open};
    const char *name = options->settings->queue_node;
    struct store *store = NEW(struct store);
    store->options = *options;
    store->options.server.context = store;
    store->options.server.send = from_server;
    store->options.server.on_epoch = on_epoch;
    store->workers = memory_new_zeroed(options->worker_count, sizeof(void *));
    tracker_init(&store->tracker, name, name && strcmp(name, options->settings->node_name) == 0,
                 options->server.log, &handlers, store);
    uv_timer_init(&options->loop->uv, &store->retry_timer);
    return store;
}

void store_add_worker(struct store *store, uint32_t index, struct store_worker *worker)
{
    store->workers[index] = worker;
}

int store_start(struct store *store, struct membership *membership)
{
    const struct store_options *options = &store->options;
    struct keyspace *keyspace = NULL;
    store->membership = membership;
    if (!store->tracker.own.claims)
        return 0;
    if (!folder_can_wait(options->settings, options->server.log)) {
        struct buffer error = {0};
        keyspace = folder_open(options->settings, options->server.log, &error);
        buffer_fini(&error);
        if (!keyspace)
            return -EIO;
        tracker_set_store(&store->tracker, keyspace->summary.identity);
    }
    store->thread = store_thread_new(&options->server, options->settings, keyspace);
    return 0;
}

void store_on_joined(struct store *store)
{
    tracker_set_serving(&store->tracker, true);
}

void store_close(struct store *store)
{
    if (store->is_closed)
        return;
    tracker_set_serving(&store->tracker, false);
    store->is_closed = true;
    if (store->thread)
        store_thread_stop(store->thread);
    /* Its last responses, and the end of its epoch. */
    mailbox_run(&store->options.loop->mailbox);
    uv_close((uv_handle_t *)&store->retry_timer, NULL);
}

void store_free(struct store *store)
{
    store_thread_free(store->thread);
    tracker_fini(&store->tracker);
    free(store->workers);
    free(store);
}

struct store_view *store_view(struct store *store)
{
    return store->thread ? store_thread_view(store->thread) : NULL;
}

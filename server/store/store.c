#include "server/store/store.h"

#include <errno.h>

#include "common/clock.h"
#include "common/crypto.h"
#include "common/memory.h"
#include "server/store/disk/store_space.h"
#include "server/store/folder.h"
#include "server/store/thread.h"

#define HANDOVER_POLL_MS 5
#define HANDOVER_US (500 * MILLISECOND_US)

struct store {
    struct store_options options;
    struct wiring_host host;
    struct wiring wiring;
    struct folder folder;
    struct membership *membership;
    struct store_worker **workers;
    struct disk_thread threads[THREAD_COUNT]; /* but for the tracker's */

    uv_timer_t handover_timer;
    uint64_t handover_deadline_us;
    void (*on_handed_over)(void *context);

    pthread_mutex_t view_lock;
    struct blob *view; /* NULL at first */
    struct store_health health;
};

/* Between the tracker and a session. */
struct delivery {
    struct task task;
    struct store *store;
    void (*run)(struct store *store, uint64_t number, struct blob *blob);
    uint64_t number; /* a route or a worker */
    struct blob *blob;
};

static size_t size_of(const struct blob *blob)
{
    return blob->bytes.size >= BUDGET_SMALL_SIZE ? blob->bytes.size : 0;
}

static void on_delivery(struct task *task)
{
    struct delivery *delivery = CONTAINER_OF(task, struct delivery, task);
    delivery->run(delivery->store, delivery->number, delivery->blob);
    if (size_of(delivery->blob) > 0)
        budget_release(delivery->store->options.server.budget, size_of(delivery->blob));
    blob_unref(delivery->blob);
    free(delivery);
}

static void deliver(struct loop *from, struct loop *to, struct delivery contents)
{
    struct delivery *delivery = memory_new(sizeof(*delivery));
    *delivery = contents;
    if (size_of(blob_ref(contents.blob)) > 0)
        budget_add(contents.store->options.server.budget, size_of(contents.blob));
    loop_post(from, to, &delivery->task, on_delivery);
}

static void deliver_to_worker(struct delivery contents)
{
    struct store *store = contents.store;
    if (contents.number < store->options.worker_count && !store->wiring.is_closed)
        deliver(store->options.loop, store->workers[contents.number]->clients->net.loop, contents);
}

static void run_session_message(struct store *store, uint64_t worker, struct blob *message)
{
    session_on_message(&store->workers[worker]->session, message->bytes);
}

static void to_session(void *store, uint32_t worker, struct blob *message)
{
    deliver_to_worker((struct delivery){.store = store, run_session_message, worker, message});
}

static void run_route(struct store *store, uint64_t worker, struct blob *route)
{
    store_worker_set_route(store->workers[worker], (const void *)route->bytes.data);
}

static void on_route(void *context, const struct route *route)
{
    struct store *store = context;
    struct blob *copy = blob_copy((struct slice){(const char *)route, sizeof(*route)});
    for (size_t i = 0; i < store->options.worker_count; i++)
        deliver_to_worker((struct delivery){.store = store, run_route, i, copy});
    blob_unref(copy);
}

static void run_from_session(struct store *store, uint64_t route_id, struct blob *message)
{
    tracker_from_session(&store->wiring.tracker, route_id, message);
}

void store_from_session(struct store *store, struct loop *from, uint64_t route_id,
                        struct blob *message)
{
    deliver(from, store->options.loop,
            (struct delivery){.store = store, run_from_session, route_id, message});
}

static void post(void *context, enum store_thread thread, struct task *task,
                 void (*run)(struct task *task))
{
    struct store *store = context;
    struct loop *loop =
        thread == THREAD_TRACKER ? store->options.loop : &store->threads[thread].loop;
    mailbox_post(&loop->mailbox, task, run);
}

static uint64_t now_us(void *store UNUSED)
{
    return clock_now_us();
}

static uint64_t wall_us(void *store UNUSED)
{
    return clock_wall_us();
}

static void send_unicast(void *store, uint64_t peer, enum unicast_lane lane, struct blob *message)
{
    membership_send_unicast(((struct store *)store)->membership, peer, lane, message);
}

static void copy_locked(struct store *store, void *to, const void *from, size_t size)
{
    pthread_mutex_lock(&store->view_lock);
    memcpy(to, from, size);
    pthread_mutex_unlock(&store->view_lock);
}

static void on_health(void *store, const struct store_health *health)
{
    copy_locked(store, &((struct store *)store)->health, health, sizeof(*health));
}

static void on_view(void *context, struct blob *view)
{
    struct store *store = context;
    struct blob *old = store->view;
    copy_locked(store, &store->view, &(struct blob *){blob_ref(view)}, sizeof(void *));
    blob_unref(old);
}

static void publish(void *context, struct blob *publication)
{
    const struct store *store = context;
    store->options.publish(store->options.context, publication->bytes);
}

void store_on_published(struct store *store, uint64_t id)
{
    wiring_on_published(&store->wiring, id);
}

struct store_health *store_health(struct store *store)
{
    struct store_health *health = memory_new(sizeof(*health));
    copy_locked(store, health, &store->health, sizeof(*health));
    return health;
}

struct store_view *store_view(struct store *store)
{
    struct store_view *view = NULL;
    pthread_mutex_lock(&store->view_lock);
    if (store->view && ((const struct store_view *)store->view->bytes.data)->is_served) {
        view = memory_new(store->view->bytes.size);
        slice_copy((char *)view, store->view->bytes);
        view->max_bytes = store->options.settings->max_queue_size;
    }
    pthread_mutex_unlock(&store->view_lock);
    return view;
}

struct cluster_peer_callbacks store_peer_callbacks(struct store *store)
{
    return wiring_peer_callbacks(&store->wiring);
}

struct store *store_new(const struct store_options *options)
{
    const struct settings *settings = options->settings;
    struct store *store = NEW(struct store);
    store->options = *options;
    store->workers = memory_new_zeroed(options->worker_count, sizeof(void *));
    /* A node without a bus or an HTTP port has nowhere to show the counts. */
    bool is_shown = settings->http_port != 0 || settings->clustered;
    store->host = (struct wiring_host){post,       now_us,   wall_us,   send_unicast,
                                       to_session, on_route, on_health, is_shown ? on_view : NULL,
                                       publish};
    folder_init(&store->folder, settings, options->server.log);
    wiring_init(&store->wiring, &(struct wiring_options){settings->node_name, settings->queue_node,
                                                         store->folder.is_replicated,
                                                         options->server, &store->host, store});
    store->wiring.tracker.own.has_unused_store = store->folder.is_unused;
    for (enum store_thread part = THREAD_REPLICA; part < THREAD_COUNT; part++)
        disk_thread_init(&store->threads[part], &store->wiring, part);
    pthread_mutex_init(&store->view_lock, NULL);
    uv_timer_init(&options->loop->uv, &store->handover_timer);
    return store;
}

void store_add_worker(struct store *store, uint32_t index, struct store_worker *worker)
{
    store->workers[index] = worker;
}

static int start_consensus(struct store *store)
{
    size_t max_size = store->options.settings->max_queue_size;
    struct consensus_options options = {.max_log_size = MIN(MAX(max_size / 8, 16 * MIB), GIB)};
    struct buffer error = {0};
    crypto_random(&options.entropy, sizeof(options.entropy));
    bool is_started = folder_open_log(&store->folder, &options.disk, &error) == 0 &&
                      wiring_start_consensus(&store->wiring, options, &error);
    if (!is_started)
        folder_log_failure(&store->folder, buffer_slice(&error));
    buffer_fini(&error);
    return is_started ? 0 : -EIO;
}

int store_start(struct store *store, struct membership *membership)
{
    struct folder *folder = &store->folder;
    struct replica_folder functions = folder_functions(folder);
    struct keyspace *keyspace = NULL;
    store->membership = membership;
    if (!folder->is_replicated && !node_status_is_lone(&store->wiring.tracker.own))
        return 0;
    if (!folder_can_wait(folder)) {
        struct buffer error = {0};
        keyspace = functions.open(folder, &error);
        buffer_fini(&error);
        if (!keyspace)
            return -EIO;
    }
    wiring_start_replica(&store->wiring, functions, keyspace);
    if (folder->is_replicated && start_consensus(store) < 0)
        return -EIO;
    disk_thread_start(&store->threads[THREAD_REPLICA]);
    if (folder->is_replicated)
        disk_thread_start(&store->threads[THREAD_CONSENSUS]);
    return 0;
}

void store_on_joined(struct store *store)
{
    tracker_set_serving(&store->wiring.tracker, true);
}

void store_post(struct store *store, struct task *task, void (*run)(struct task *task))
{
    if (store->threads[THREAD_REPLICA].is_started)
        post(store, THREAD_REPLICA, task, run);
    else
        run(task);
}

void store_apply_settings(struct store *store)
{
    struct keyspace *keyspace = store->wiring.replica.server.keyspace;
    if (keyspace)
        records_space(keyspace->records)->max_size = store->options.settings->max_queue_size;
}

void store_leave(struct store *store)
{
    wiring_leave(&store->wiring);
}

static void on_handover_timer(uv_timer_t *timer)
{
    struct store *store = CONTAINER_OF(timer, struct store, handover_timer);
    if (tracker_can_hand_over(&store->wiring.tracker) &&
        clock_now_us() < store->handover_deadline_us)
        uv_timer_start(timer, on_handover_timer, HANDOVER_POLL_MS, 0);
    else
        store->on_handed_over(timer->data);
}

void store_await_handover(struct store *store, void (*on_done)(void *context), void *context)
{
    store->handover_deadline_us = clock_now_us() + HANDOVER_US;
    store->on_handed_over = on_done;
    store->handover_timer.data = context;
    on_handover_timer(&store->handover_timer);
}

void store_close(struct store *store)
{
    if (store->wiring.is_closed)
        return;
    wiring_close(&store->wiring);
    disk_thread_stop(&store->threads[THREAD_CONSENSUS]);
    disk_thread_stop(&store->threads[THREAD_REPLICA]);
    /* Its last responses, and the end of its epoch. */
    mailbox_run(&store->options.loop->mailbox);
    uv_close((uv_handle_t *)&store->handover_timer, NULL);
}

void store_free(struct store *store)
{
    for (enum store_thread part = THREAD_REPLICA; part < THREAD_COUNT; part++)
        disk_thread_fini(&store->threads[part]);
    wiring_fini(&store->wiring);
    folder_fini(&store->folder);
    blob_unref(store->view);
    pthread_mutex_destroy(&store->view_lock);
    free(store->workers);
    free(store);
}

#include "server/store/wiring.h"

#include "common/memory.h"
#include "server/store/follower.h"

/* A call on another thread. */
struct hop {
    struct task task;
    struct wiring *wiring;
    enum store_thread thread;
    void (*run)(const struct hop *hop);
    struct machine_event with; /* but for its type, any hop's arguments */
    int state;
    bool is_clients; /* its data, which then counts towards their memory */
};

static size_t size_of(const struct hop *hop)
{
    const struct blob *data = hop->with.data;
    return hop->is_clients && data && data->bytes.size >= BUDGET_SMALL_SIZE &&
                   hop->wiring->options.server.budget
               ? data->bytes.size
               : 0;
}

static void on_hop(struct task *task)
{
    struct hop *hop = CONTAINER_OF(task, struct hop, task);
    if (hop->wiring->is_running[hop->thread])
        hop->run(hop);
    if (size_of(hop) > 0)
        budget_release(hop->wiring->options.server.budget, size_of(hop));
    blob_unref(hop->with.data);
    blob_unref(hop->with.position);
    free(hop);
}

static void post(struct wiring *wiring, enum store_thread thread, struct hop contents)
{
    struct hop *hop = memory_new(sizeof(*hop));
    *hop = contents;
    hop->wiring = wiring;
    hop->thread = thread;
    if (hop->with.data)
        blob_ref(hop->with.data);
    if (hop->with.position)
        blob_ref(hop->with.position);
    if (size_of(hop) > 0)
        budget_add(wiring->options.server.budget, size_of(hop));
    wiring->options.host->post(wiring->options.context, thread, &hop->task, on_hop);
}

static void post_from_tracker(struct wiring *wiring, enum store_thread thread, struct hop contents)
{
    if (!wiring->is_closed && wiring->is_running[thread])
        post(wiring, thread, contents);
}

/* For a hop whose argument is a struct. */
static void post_copy(struct wiring *wiring, enum store_thread thread,
                      void (*run)(const struct hop *hop), const void *contents, size_t size)
{
    struct blob *copy = blob_copy((struct slice){contents, size});
    post(wiring, thread, (struct hop){.run = run, .with.data = copy});
    blob_unref(copy);
}

static const void *contents_of(const struct hop *hop)
{
    return hop->with.data->bytes.data;
}

static uint64_t now_us(const struct wiring *wiring)
{
    return wiring->options.host->now_us(wiring->options.context);
}

static uint64_t wall_us(const struct wiring *wiring)
{
    return wiring->options.host->wall_us(wiring->options.context);
}

static void send_request_lane(void *context, uint64_t peer, struct blob *message)
{
    const struct wiring_options *options = &((struct wiring *)context)->options;
    options->host->send_unicast(options->context, peer, LANE_REQUESTS, message);
}

static void to_session(void *context, uint32_t worker, struct blob *message)
{
    const struct wiring_options *options = &((struct wiring *)context)->options;
    options->host->to_session(options->context, worker, message);
}

static void on_route(void *context, const struct route *route)
{
    const struct wiring_options *options = &((struct wiring *)context)->options;
    options->host->on_route(options->context, route);
}

static void on_health(void *context, const struct store_health *health)
{
    const struct wiring_options *options = &((struct wiring *)context)->options;
    options->host->on_health(options->context, health);
}

static void run_server_message(const struct hop *hop)
{
    replica_on_message(&hop->wiring->replica, hop->with.number, hop->with.data);
}

static void to_server(void *wiring, uint64_t peer, struct blob *message)
{
    post_from_tracker(wiring, THREAD_REPLICA,
                      (struct hop){.run = run_server_message,
                                   .is_clients = true,
                                   .with = {.number = peer, .data = message}});
}

static void run_set_open(const struct hop *hop)
{
    replica_set_open(&hop->wiring->replica, hop->state);
}

static void set_open(void *wiring, bool is_open)
{
    post_from_tracker(wiring, THREAD_REPLICA, (struct hop){.run = run_set_open, .state = is_open});
}

static void run_roster(const struct hop *hop)
{
    consensus_set_roster(hop->wiring->consensus, contents_of(hop));
}

static void run_capacity(const struct hop *hop)
{
    hop->wiring->replica.least_capacity = hop->with.number;
}

static void on_roster(void *context, const struct roster *roster, uint64_t capacity)
{
    struct wiring *wiring = context;
    if (wiring->is_closed || !wiring->is_running[THREAD_CONSENSUS])
        return;
    post(wiring, THREAD_REPLICA, (struct hop){.run = run_capacity, .with.number = capacity});
    post_copy(wiring, THREAD_CONSENSUS, run_roster, roster,
              sizeof(*roster) + roster->count * sizeof(*roster->entries));
}

void wiring_init(struct wiring *wiring, const struct wiring_options *options)
{
    static const struct tracker_handlers handlers = {
        send_request_lane, to_session, on_route, on_health, to_server, set_open, on_roster};
    *wiring = (struct wiring){.options = *options, .is_running[THREAD_TRACKER] = true};
    tracker_init(&wiring->tracker, &(struct tracker_options){
                                       options->name, options->queue_nodes, options->is_replicated,
                                       options->server.log, &handlers, wiring});
}

void wiring_fini(struct wiring *wiring)
{
    tracker_fini(&wiring->tracker);
}

static void run_from_server(const struct hop *hop)
{
    tracker_from_server(&hop->wiring->tracker, hop->with.number, hop->with.data);
}

static void from_server(void *wiring, uint64_t peer, struct blob *message)
{
    post(wiring, THREAD_TRACKER,
         (struct hop){.run = run_from_server,
                      .is_clients = true,
                      .with = {.number = peer, .data = message}});
}

static void run_replica_status(const struct hop *hop)
{
    tracker_on_replica(&hop->wiring->tracker, contents_of(hop));
}

static void on_replica_status(void *wiring, const struct replica_status *status)
{
    post_copy(wiring, THREAD_TRACKER, run_replica_status, status, sizeof(*status));
}

static void run_view(const struct hop *hop)
{
    hop->wiring->options.host->on_view(hop->wiring->options.context, hop->with.data);
}

static void on_view(void *wiring, struct blob *view)
{
    post(wiring, THREAD_TRACKER, (struct hop){.run = run_view, .with.data = view});
}

static void run_report(const struct hop *hop)
{
    consensus_from_machine(hop->wiring->consensus, hop->with, now_us(hop->wiring));
}

static void to_consensus(void *wiring, struct machine_event event)
{
    post(wiring, THREAD_CONSENSUS, (struct hop){.run = run_report, .with = event});
}

static void run_publish(const struct hop *hop)
{
    hop->wiring->options.host->publish(hop->wiring->options.context, hop->with.data);
}

static void publish(void *wiring, struct blob *publication)
{
    post(wiring, THREAD_TRACKER,
         (struct hop){.run = run_publish, .is_clients = true, .with.data = publication});
}

static void run_published(const struct hop *hop)
{
    server_on_published(&hop->wiring->replica.server, hop->with.number);
}

void wiring_on_published(struct wiring *wiring, uint64_t id)
{
    post_from_tracker(wiring, THREAD_REPLICA,
                      (struct hop){.run = run_published, .with.number = id});
}

void wiring_start_replica(struct wiring *wiring, struct replica_folder folder,
                          struct keyspace *keyspace)
{
    const struct wiring_options *options = &wiring->options;
    replica_init(&wiring->replica,
                 &(struct replica_options){options->server, folder, options->is_replicated, wiring,
                                           from_server, on_replica_status,
                                           options->host->on_view ? on_view : NULL, to_consensus,
                                           publish},
                 keyspace);
    wiring->is_running[THREAD_REPLICA] = true;
    if (keyspace)
        wiring->tracker.own.store = keyspace->summary.identity;
}

static void run_send(const struct hop *hop)
{
    const struct wiring_options *options = &hop->wiring->options;
    options->host->send_unicast(options->context, hop->with.number, LANE_CONSENSUS, hop->with.data);
}

static void send_consensus_lane(void *wiring, uint64_t peer, struct blob *message)
{
    post(wiring, THREAD_TRACKER,
         (struct hop){.run = run_send, .with = {.number = peer, .data = message}});
}

static void run_order(const struct hop *hop)
{
    follower_on_order(&hop->wiring->replica, hop->with, wall_us(hop->wiring));
}

static void to_machine(void *wiring, struct machine_event event)
{
    post(wiring, THREAD_REPLICA, (struct hop){.run = run_order, .with = event});
}

static void run_copy_status(const struct hop *hop)
{
    tracker_on_copy(&hop->wiring->tracker, contents_of(hop));
}

static void on_copy_status(void *wiring, const struct copy_status *status)
{
    post_copy(wiring, THREAD_TRACKER, run_copy_status, status, sizeof(*status));
}

bool wiring_start_consensus(struct wiring *wiring, struct consensus_options options,
                            struct buffer *error)
{
    options.name = wiring->options.name;
    options.names = wiring->options.queue_nodes;
    options.log = wiring->options.server.log;
    options.context = wiring;
    options.send = send_consensus_lane;
    options.to_machine = to_machine;
    options.on_status = on_copy_status;
    wiring->consensus = consensus_new(&options, error);
    return wiring->is_running[THREAD_CONSENSUS] = wiring->consensus != NULL;
}

uint64_t wiring_advance(struct wiring *wiring, enum store_thread thread)
{
    return thread == THREAD_CONSENSUS
               ? consensus_advance(wiring->consensus, now_us(wiring))
               : replica_advance(&wiring->replica, now_us(wiring), wall_us(wiring));
}

void wiring_end(struct wiring *wiring, enum store_thread thread, bool should_save)
{
    if (wiring->is_running[thread] && thread == THREAD_CONSENSUS)
        consensus_free(wiring->consensus);
    else if (wiring->is_running[thread] && thread == THREAD_REPLICA)
        replica_fini(&wiring->replica, should_save);
    wiring->is_running[thread] = false;
}

static void run_consensus_message(const struct hop *hop)
{
    consensus_on_message(hop->wiring->consensus, hop->with.number, hop->with.data->bytes,
                         now_us(hop->wiring));
}

static void on_unicast(void *context, uint64_t peer, enum unicast_lane lane, struct blob *message)
{
    struct wiring *wiring = context;
    if (lane == LANE_REQUESTS)
        tracker_on_unicast(&wiring->tracker, peer, message);
    else
        post_from_tracker(
            wiring, THREAD_CONSENSUS,
            (struct hop){.run = run_consensus_message, .with = {.number = peer, .data = message}});
}

static void run_peer(const struct hop *hop)
{
    replica_on_peer(&hop->wiring->replica, hop->with.number, (enum peer_state)hop->state);
}

static void on_peer(void *context, uint64_t peer, enum peer_state state)
{
    struct wiring *wiring = context;
    post_from_tracker(wiring, THREAD_REPLICA,
                      (struct hop){.run = run_peer, .with.number = peer, .state = (int)state});
    tracker_on_peer(&wiring->tracker, peer, state);
}

struct cluster_peer_callbacks wiring_peer_callbacks(struct wiring *wiring)
{
    return (struct cluster_peer_callbacks){wiring, on_unicast, on_peer};
}

static void run_leave(const struct hop *hop)
{
    consensus_leave(hop->wiring->consensus);
}

void wiring_leave(struct wiring *wiring)
{
    post_from_tracker(wiring, THREAD_CONSENSUS, (struct hop){.run = run_leave});
}

void wiring_close(struct wiring *wiring)
{
    tracker_set_serving(&wiring->tracker, false);
    wiring->is_closed = true;
}

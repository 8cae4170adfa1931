#include "server/calls/membership.h"

#include "cluster/bus.h"
#include "cluster/resolver.h"
#include "common/clock.h"
#include "common/crypto.h"
#include "common/memory.h"

/* With publish-ack local no reply waits for the bus, so under load its frames can be fewer. */
#define GATHER_MS 2

struct membership {
    struct membership_options options;
    struct cluster *cluster; /* NULL once closed */
    struct bus *bus;
    struct resolver *resolver;
    uv_timer_t tick;
    uv_timer_t gather_timer;
    bool has_joined;

    struct list incoming; /* batches that workers are still running, or that wait behind one */
    struct buffer answer;

    struct missing_nodes missing;
    pthread_mutex_t view_lock;
    struct membership_view view;
};

static void answer(struct membership *membership, const struct batch *batch)
{
    if (batch->id.wants_answer)
        batch_result_encode(&batch->result, &membership->answer);
    cluster_answer(membership->cluster, batch->id, buffer_slice(&membership->answer));
    buffer_fini(&membership->answer);
}

static void on_progress(struct batch *finished)
{
    struct membership *membership = finished->owner;
    LIST_FOR_EACH (link, &membership->incoming) {
        struct batch *batch = CONTAINER_OF(link, struct batch, link);
        if (!batch_is_complete(batch))
            return;
        if (batch->is_foreign && membership->cluster)
            answer(membership, batch);
        list_remove(link);
        batch_free(batch);
    }
}

static struct batch *add_incoming(struct membership *membership, bool is_foreign, uint64_t made_us)
{
    struct batch *batch =
        batch_new(membership->options.runner, is_foreign, on_progress, membership);
    batch->made_us = made_us;
    list_append(&membership->incoming, &batch->link);
    loop_read_clock(batch->home->loop);
    return batch;
}

static void on_batch(void *membership, struct blob *blob, uint64_t made_us,
                     struct cluster_batch_id id)
{
    struct batch *batch = add_incoming(membership, true, made_us);
    batch->id = id;
    batch_start_foreign(batch, blob);
}

/* As a batch, so that on every worker it falls between the same two messages. */
static void on_loss(void *context, uint64_t until_us)
{
    struct membership *membership = context;
    struct buffer records = {0};
    record_append(&records, &(struct record){.function = membership->options.loss_function});
    batch_start(add_incoming(membership, false, until_us), &records, 0, false);
}

/* Messages are also needed for the resumable subscribers of other nodes. */
static bool has_subscribers(void *context)
{
    const struct stats_set *stats = ((struct membership *)context)->options.stats;
    return stats_total(stats, STAT_SUBSCRIBERS) + stats_total(stats, STAT_RESUME_SUBSCRIBERS) > 0;
}

static bool is_congested(void *context)
{
    return stats_total(((struct membership *)context)->options.stats, STAT_CONGESTED_CLIENTS) > 0;
}

static struct address bus_address(const struct settings *settings)
{
    return address_of(settings->cluster_bind, settings->cluster_port);
}

struct membership *membership_new(const struct membership_options *options)
{
    const struct settings *settings = options->settings;
    struct membership *membership = NEW(struct membership);
    membership->options = *options;
    membership->view.status.members_in_step = 1;
    list_init(&membership->incoming);
    pthread_mutex_init(&membership->view_lock, NULL);

    uv_loop_t *loop = &options->runner->loop->uv;
    membership->bus = bus_new(loop, options->log);
    struct cluster_options cluster = {
        .name = settings->node_name,
        .address = settings->cluster_advertise.host[0] ? settings->cluster_advertise
                                                       : bus_address(settings),
        .secret = slice_of(settings->cluster_secret ? settings->cluster_secret : ""),
        .spare_secret =
            slice_of(settings->cluster_spare_secret ? settings->cluster_spare_secret : ""),
        .member_timeout_us = settings->member_timeout_us,
        .replay_log_size = settings->replay_log_size,
        .gather_us = settings->publish_ack == PUBLISH_ACK_LOCAL ? GATHER_MS * MILLISECOND_US : 0,
        .log = options->log,
        .network = bus_network(membership->bus),
        .application = {membership, on_batch, batch_on_answer, batch_on_settled, on_loss,
                        has_subscribers, is_congested},
        .peer_callbacks = options->peer_callbacks,
    };
    crypto_random(cluster.entropy, sizeof(cluster.entropy));
    membership->cluster = cluster_new(&cluster, clock_now_us());
    membership->resolver = resolver_new(loop, options->log, membership->cluster,
                                        settings->peers.items, settings->peers.count);
    uv_timer_init(loop, &membership->tick);
    uv_timer_init(loop, &membership->gather_timer);
    return membership;
}

static void find_missing(struct membership *membership)
{
    const struct settings *settings = membership->options.settings;
    struct membership_view *view = &membership->view;
    struct cluster_seed_status seeds[MISSING_MAX_PEERS];
    struct cluster_snapshot snapshot = {
        .now_us = clock_now_us(),
        .own_name = settings->node_name,
        .queue_nodes = settings->queue_node ? settings->queue_node : "",
        .members = view->members,
        .member_count = view->count,
        .peers = settings->peers.items,
        .seeds = seeds,
        .peer_count = MIN(settings->peers.count, COUNT_OF(seeds)),
        .has_said_goodbye = cluster_has_said_goodbye,
        .cluster = membership->cluster,
    };
    for (size_t i = 0; i < snapshot.peer_count; i++)
        seeds[i] = resolver_peer_status(membership->resolver, i);
    view->missing_count = missing_nodes_update(&membership->missing, &snapshot, view->missing);
}

/* The counters are cheap enough to copy in every turn, and the members are not. */
static void update_view(struct membership *membership, const struct cluster_status *status,
                        bool with_members)
{
    struct membership_view *view = &membership->view;
    pthread_mutex_lock(&membership->view_lock);
    view->status = *status;
    if (with_members) {
        view->count = 0;
        while (view->count < COUNT_OF(view->members) &&
               cluster_member_status(membership->cluster, view->count, &view->members[view->count]))
            view->count++;
        find_missing(membership);
    }
    pthread_mutex_unlock(&membership->view_lock);
}

struct membership_view *membership_view(struct membership *membership)
{
    struct membership_view *copy = memory_new(sizeof(*copy));
    if (!membership) {
        copy->status = (struct cluster_status){.members_in_step = 1};
        copy->count = copy->missing_count = 0;
        return copy;
    }
    const struct membership_view *view = &membership->view;
    pthread_mutex_lock(&membership->view_lock);
    memcpy(copy, view,
           offsetof(struct membership_view, members) + view->count * sizeof(*view->members));
    memcpy(copy->missing, view->missing, view->missing_count * sizeof(*view->missing));
    pthread_mutex_unlock(&membership->view_lock);
    return copy;
}

static void on_tick(uv_timer_t *tick)
{
    struct membership *membership = CONTAINER_OF(tick, struct membership, tick);
    bus_tick(membership->bus);
    struct cluster_status status = cluster_status(membership->cluster);
    update_view(membership, &status, true);
    if (cluster_has_left(membership->cluster))
        membership->options.on_left(membership->options.context);
}

void membership_use_tls(struct membership *membership, SSL_CTX *context)
{
    bus_use_tls(membership->bus, context);
}

int membership_start(struct membership *membership)
{
    struct address address = bus_address(membership->options.settings);
    uint64_t tick_ms = cluster_tick_us(membership->cluster) / MILLISECOND_US;
    uv_timer_start(&membership->tick, on_tick, tick_ms, tick_ms);
    return bus_start(membership->bus, membership->cluster, &address);
}

void membership_send_batch(struct membership *membership, struct blob *records, void *token)
{
    cluster_send_batch(membership->cluster, records, token, clock_now_us());
}

void membership_send_unicast(struct membership *membership, uint64_t peer, enum unicast_lane lane,
                             struct blob *message)
{
    cluster_send_unicast(membership->cluster, peer, lane, message);
}

void membership_advance(struct membership *membership)
{
    cluster_advance(membership->cluster, clock_now_us());
    if (cluster_is_gathering(membership->cluster))
        loop_wake_in(&membership->gather_timer, 1);
    struct budget *budget = membership->options.runner->all->budget;
    struct cluster_status status = cluster_status(membership->cluster);
    if (status.buffered_bytes / BUDGET_SMALL_SIZE != budget->on_bus / BUDGET_SMALL_SIZE)
        budget->on_bus = status.buffered_bytes;
    update_view(membership, &status,
                status.members_in_step != membership->view.status.members_in_step);
    if (!membership->has_joined && cluster_has_joined(membership->cluster)) {
        membership->has_joined = true;
        membership->options.on_joined(membership->options.context);
    }
}

void membership_leave(struct membership *membership)
{
    cluster_leave(membership->cluster);
}

void membership_close(struct membership *membership)
{
    uv_close((uv_handle_t *)&membership->tick, NULL);
    uv_close((uv_handle_t *)&membership->gather_timer, NULL);
    resolver_close(membership->resolver);
    cluster_free(membership->cluster);
    membership->cluster = NULL;
    bus_close(membership->bus);
}

void membership_free(struct membership *membership)
{
    LIST_FOR_EACH (link, &membership->incoming)
        batch_free(CONTAINER_OF(link, struct batch, link));
    resolver_free(membership->resolver);
    bus_free(membership->bus);
    pthread_mutex_destroy(&membership->view_lock);
    free(membership);
}

#include "server/membership.h"

#include "cluster/bus.h"
#include "cluster/resolver.h"
#include "common/clock.h"
#include "common/crypto.h"
#include "common/memory.h"
#include "server/node.h"
#include "server/queue/queue.h"

/* With publish-ack local no reply waits for the bus, so under load its frames can be fewer. */
#define GATHER_MS 2

struct membership {
    struct node *node;
    struct worker *worker;
    struct cluster *cluster;
    struct bus *bus;
    struct resolver *resolver;
    uv_timer_t tick;
    uv_timer_t gather_timer;
    bool has_joined;

    struct list incoming; /* calls that other workers are still running */
    struct buffer answer;

    pthread_mutex_t view_lock;
    struct membership_view view;
};

static void answer_finished_calls(struct membership *membership)
{
    LIST_FOR_EACH (link, &membership->incoming) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        if (call->workers_out > 0)
            return;
        if (call->id.wants_answer)
            tally_encode(&call->tally, &membership->answer);
        if (call->is_foreign)
            cluster_answer(membership->cluster, call->id, buffer_slice(&membership->answer));
        buffer_fini(&membership->answer);
        list_remove(link);
        call_free(call);
    }
}

static void run_incoming(struct membership *membership, struct call *call, struct blob *records)
{
    list_append(&membership->incoming, &call->link);
    worker_read_clock(membership->worker);
    call_start(call, records, 0);
}

static void on_call(void *context, struct blob *records, uint64_t made_us,
                    struct cluster_batch_id id)
{
    struct membership *membership = context;
    struct call *call = call_new(membership->worker);
    call->made_us = made_us;
    call->is_foreign = true;
    call->id = id;
    run_incoming(membership, call, blob_ref(records));
    answer_finished_calls(membership);
}

/* As a call, so that on every worker it falls between the same two messages. */
static void on_loss(void *context, uint64_t until_us)
{
    struct membership *membership = context;
    struct call *call = call_new(membership->worker);
    struct buffer records = {0};
    call->made_us = until_us;
    record_append(&records, &(struct record){.function = FUNCTION_CUT_SUBSCRIBERS});
    run_incoming(membership, call, blob_from_buffer(&records));
}

static bool has_subscribers(void *context)
{
    return stats_total(&((struct membership *)context)->node->stats, STAT_SUBSCRIBERS) > 0;
}

static bool is_congested(void *context)
{
    return stats_total(&((struct membership *)context)->node->stats, STAT_CONGESTED_CLIENTS) > 0;
}

static struct address bus_address(const struct settings *settings)
{
    return address_of(settings->cluster_bind, settings->cluster_port);
}

struct membership *membership_new(struct node *node)
{
    const struct settings *settings = node->settings;
    struct membership *membership = NEW(struct membership);
    membership->node = node;
    membership->worker = node_first_worker(node);
    membership->view.status.members_in_step = 1;
    list_init(&membership->incoming);
    pthread_mutex_init(&membership->view_lock, NULL);

    uv_loop_t *loop = &membership->worker->loop;
    membership->bus = bus_new(loop, node->log);
    struct cluster_options options = {
        .name = settings->node_name,
        .address = settings->cluster_advertise.host[0] ? settings->cluster_advertise
                                                       : bus_address(settings),
        .secret = slice_of(settings->cluster_secret ? settings->cluster_secret : ""),
        .spare_secret =
            slice_of(settings->cluster_spare_secret ? settings->cluster_spare_secret : ""),
        .member_timeout_us = settings->member_timeout_us,
        .replay_log_size = settings->replay_log_size,
        .gather_us = settings->publish_ack == PUBLISH_ACK_LOCAL ? GATHER_MS * MILLISECOND_US : 0,
        .log = node->log,
        .network = bus_network(membership->bus),
        .application = {membership, on_call, call_on_answer, call_on_settled, on_loss,
                        has_subscribers, is_congested},
        .peer_callbacks = queue_post(node->queue),
    };
    crypto_random(options.entropy, sizeof(options.entropy));
    membership->cluster = cluster_new(&options, clock_now_us());
    membership->resolver = resolver_new(loop, node->log, membership->cluster, settings->peers.items,
                                        settings->peers.count);
    uv_timer_init(loop, &membership->tick);
    uv_timer_init(loop, &membership->gather_timer);
    return membership;
}

static void update_view(struct membership *membership)
{
    struct membership_view *view = &membership->view;
    pthread_mutex_lock(&membership->view_lock);
    view->status = cluster_status(membership->cluster);
    view->count = 0;
    while (view->count < COUNT_OF(view->members) &&
           cluster_member_status(membership->cluster, view->count, &view->members[view->count]))
        view->count++;
    pthread_mutex_unlock(&membership->view_lock);
}

struct membership_view *membership_view(struct membership *membership)
{
    struct membership_view *copy = memory_new(sizeof(*copy));
    if (!membership) {
        copy->status = (struct cluster_status){.members_in_step = 1};
        copy->count = 0;
        return copy;
    }
    const struct membership_view *view = &membership->view;
    pthread_mutex_lock(&membership->view_lock);
    memcpy(copy, view,
           offsetof(struct membership_view, members) + view->count * sizeof(*view->members));
    pthread_mutex_unlock(&membership->view_lock);
    return copy;
}

static void on_tick(uv_timer_t *tick)
{
    struct membership *membership = CONTAINER_OF(tick, struct membership, tick);
    bus_tick(membership->bus);
    update_view(membership);
    if (cluster_has_left(membership->cluster))
        node_on_left(membership->node);
}

int membership_use_tls(struct membership *membership, const struct bus_pem *pem,
                       struct buffer *error)
{
    return bus_use_tls(membership->bus, pem, error);
}

int membership_start(struct membership *membership)
{
    struct address address = bus_address(membership->node->settings);
    uint64_t tick_ms = cluster_tick_us(membership->cluster) / MILLISECOND_US;
    uv_timer_start(&membership->tick, on_tick, tick_ms, tick_ms);
    return bus_start(membership->bus, membership->cluster, &address);
}

void membership_call(struct membership *membership, struct blob *records, void *token)
{
    cluster_send_batch(membership->cluster, records, token, clock_now_us());
}

void membership_send_letter(struct membership *membership, uint64_t peer, struct blob *letter)
{
    cluster_send_unicast(membership->cluster, peer, letter);
}

void membership_advance(struct membership *membership)
{
    answer_finished_calls(membership);
    cluster_advance(membership->cluster, clock_now_us());
    if (cluster_is_gathering(membership->cluster))
        worker_wake_in(&membership->gather_timer, 1);
    struct cluster_status status = cluster_status(membership->cluster);
    if (status.buffered_bytes / BUDGET_SMALL_SIZE !=
        membership->node->budget.on_bus / BUDGET_SMALL_SIZE)
        membership->node->budget.on_bus = status.buffered_bytes;
    if (status.members_in_step != membership->view.status.members_in_step)
        update_view(membership);
    if (!membership->has_joined && cluster_has_joined(membership->cluster)) {
        membership->has_joined = true;
        node_on_joined(membership->node);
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
    bus_close(membership->bus);
}

void membership_free(struct membership *membership)
{
    LIST_FOR_EACH (link, &membership->incoming)
        call_free(CONTAINER_OF(link, struct call, link));
    resolver_free(membership->resolver);
    bus_free(membership->bus);
    pthread_mutex_destroy(&membership->view_lock);
    free(membership);
}

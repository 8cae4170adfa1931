#include "server/queue/queue.h"

#include <errno.h>

#include "common/memory.h"
#include "server/queue/keeper.h"
#include "server/queue/router.h"

/* After a failed commit. */
#define RETRY_MS 1000
#define DELIVERY_PATIENCE_MS 200

struct queue {
    struct queue_options options;
    struct membership *membership;
    struct orders **desks; /* by worker */
    struct router router;
    struct keeper *keeper; /* NULL unless this is the queue node */
    uv_timer_t retry_timer;
    bool is_closed;
};

/* Anything on its way to another thread. Each kind uses the fields that it needs. */
struct envelope {
    struct task task;
    void (*deliver)(const struct envelope *envelope);
    struct queue *queue;
    struct orders *orders;
    struct blob *blob;
    uint64_t number;
    int state;
};

/* Whoever gets the bytes copies them, into the store or into a reply. */
static size_t size_in_flight(const struct envelope *envelope)
{
    return envelope->blob ? 2 * envelope->blob->bytes.size : 0;
}

static void on_envelope(struct task *task)
{
    struct envelope *envelope = CONTAINER_OF(task, struct envelope, task);
    envelope->deliver(envelope);
    budget_release(envelope->queue->options.budget, size_in_flight(envelope));
    blob_unref(envelope->blob);
    free(envelope);
}

static struct task *seal(struct queue *queue, struct envelope contents)
{
    struct envelope *envelope = memory_new(sizeof(*envelope));
    *envelope = contents;
    envelope->queue = queue;
    budget_add(queue->options.budget, size_in_flight(envelope));
    if (envelope->blob)
        blob_ref(envelope->blob);
    return &envelope->task;
}

static void post_to_desk(struct queue *queue, struct envelope contents)
{
    if (!queue->is_closed)
        loop_post(queue->options.loop, contents.orders->clients->net.loop, seal(queue, contents),
                  on_envelope);
}

static void post_to_service(struct queue *queue, struct envelope contents)
{
    if (queue->keeper && !queue->is_closed)
        mailbox_post(&queue->keeper->mailbox, seal(queue, contents), on_envelope);
}

static void post_from_service(struct queue *queue, struct envelope contents)
{
    mailbox_post(&queue->options.loop->mailbox, seal(queue, contents), on_envelope);
}

static void deliver_to_desk(const struct envelope *envelope)
{
    loop_read_clock(envelope->orders->clients->net.loop);
    desk_on_message(&envelope->orders->desk, envelope->blob->bytes);
}

static void to_desk(void *context, uint32_t desk, struct blob *message)
{
    struct queue *queue = context;
    if (desk < queue->options.worker_count)
        post_to_desk(queue, (struct envelope){.deliver = deliver_to_desk,
                                              .orders = queue->desks[desk],
                                              .blob = message});
}

static void deliver_route(const struct envelope *envelope)
{
    orders_set_route(envelope->orders, (const void *)envelope->blob->bytes.data);
}

static void on_route(void *context, const struct route *route)
{
    struct queue *queue = context;
    struct blob *copy = blob_copy((struct slice){(const char *)route, sizeof(*route)});
    for (size_t i = 0; i < queue->options.worker_count; i++)
        post_to_desk(queue, (struct envelope){
                                .deliver = deliver_route, .orders = queue->desks[i], .blob = copy});
    blob_unref(copy);
}

static struct service *service_of(const struct envelope *envelope)
{
    return &envelope->queue->keeper->service;
}

static void deliver_to_service(const struct envelope *envelope)
{
    service_on_request(service_of(envelope), envelope->number, envelope->blob->bytes);
}

static void to_service(void *queue, uint64_t peer, struct blob *request)
{
    post_to_service(
        queue, (struct envelope){.deliver = deliver_to_service, .blob = request, .number = peer});
}

static void deliver_open(const struct envelope *envelope)
{
    service_set_open(service_of(envelope), envelope->state);
}

static void set_open(void *queue, bool is_open)
{
    post_to_service(queue, (struct envelope){.deliver = deliver_open, .state = is_open});
}

static void send_letter(void *queue, uint64_t peer, struct blob *letter)
{
    membership_send_unicast(((struct queue *)queue)->membership, peer, letter);
}

static void deliver_answer(const struct envelope *envelope)
{
    router_on_answer(&envelope->queue->router, envelope->number, envelope->blob);
}

/* On the service's thread, which would otherwise make one for every worker at once. */
static void wait_until_delivered(const struct queue *queue, const struct blob *answer)
{
    if (answer->bytes.size < MAX(queue->options.budget->limit / 32, BUDGET_SMALL_SIZE))
        return;
    for (int waited_ms = 0; answer->references > 1 && waited_ms < DELIVERY_PATIENCE_MS; waited_ms++)
        uv_sleep(1);
}

static void on_answer(void *queue, uint64_t peer, struct blob *message)
{
    post_from_service(
        queue, (struct envelope){.deliver = deliver_answer, .blob = message, .number = peer});
    wait_until_delivered(queue, message);
}

static void on_retry_timer(uv_timer_t *timer)
{
    router_retry(&CONTAINER_OF(timer, struct queue, retry_timer)->router);
}

static void deliver_epoch(const struct envelope *envelope)
{
    struct queue *queue = envelope->queue;
    router_on_epoch(&queue->router, envelope->number, envelope->state);
    if (envelope->state && !queue->is_closed)
        uv_timer_start(&queue->retry_timer, on_retry_timer, RETRY_MS, 0);
}

static void on_epoch(void *queue, uint64_t epoch, bool has_failed)
{
    post_from_service(
        queue, (struct envelope){.deliver = deliver_epoch, .number = epoch, .state = has_failed});
}

static void deliver_request(const struct envelope *envelope)
{
    router_on_request(&envelope->queue->router, envelope->number, envelope->blob);
}

void queue_send_request(struct queue *queue, struct loop *from, uint64_t route_id,
                        struct blob *request)
{
    struct envelope contents = {.deliver = deliver_request, .blob = request, .number = route_id};
    loop_post(from, queue->options.loop, seal(queue, contents), on_envelope);
}

static void on_letter(void *queue, uint64_t peer, struct blob *letter)
{
    router_on_letter(&((struct queue *)queue)->router, peer, letter);
}

static void deliver_peer(const struct envelope *envelope)
{
    service_on_peer(service_of(envelope), envelope->number, (enum peer_state)envelope->state);
}

static void on_peer(void *queue, uint64_t peer, enum peer_state state)
{
    post_to_service(
        queue, (struct envelope){.deliver = deliver_peer, .number = peer, .state = (int)state});
    router_on_peer(&((struct queue *)queue)->router, peer, state);
}

struct cluster_peer_callbacks queue_peer_callbacks(struct queue *queue)
{
    return (struct cluster_peer_callbacks){queue, on_letter, on_peer};
}

struct queue *queue_new(const struct queue_options *options)
{
    static const struct router_handlers handlers = {send_letter, to_desk, on_route, to_service,
                                                    set_open};
    const char *name = options->settings->queue_node;
    struct queue *queue = NEW(struct queue);
    queue->options = *options;
    queue->desks = memory_new_zeroed(options->worker_count, sizeof(void *));
    router_init(&queue->router, name, name && strcmp(name, options->settings->node_name) == 0,
                options->log, &handlers, queue);
    uv_timer_init(&options->loop->uv, &queue->retry_timer);
    return queue;
}

void queue_add_desk(struct queue *queue, uint32_t index, struct orders *orders)
{
    queue->desks[index] = orders;
}

int queue_start(struct queue *queue, struct membership *membership)
{
    const struct queue_options *options = &queue->options;
    queue->membership = membership;
    if (!queue->router.own.claims)
        return 0;
    struct service_options service = {
        .directory = options->settings->data_dir,
        .max_size = options->settings->max_queue_size,
        .key = options->key,
        .budget = queue->options.budget,
        .log = options->log,
        .context = queue,
        .send = on_answer,
        .on_epoch = on_epoch,
    };
    queue->keeper = keeper_new(&service, options->settings->http_port != 0 || membership);
    return queue->keeper ? 0 : -EIO;
}

void queue_on_joined(struct queue *queue)
{
    router_set_serving(&queue->router, true);
}

void queue_close(struct queue *queue)
{
    if (queue->is_closed)
        return;
    router_set_serving(&queue->router, false);
    queue->is_closed = true;
    if (queue->keeper)
        keeper_stop(queue->keeper);
    /* Its last answers, and the end of its epoch. */
    mailbox_run(&queue->options.loop->mailbox);
    uv_close((uv_handle_t *)&queue->retry_timer, NULL);
}

void queue_free(struct queue *queue)
{
    keeper_free(queue->keeper);
    router_fini(&queue->router);
    free(queue->desks);
    free(queue);
}

struct queue_view *queue_view(struct queue *queue)
{
    return queue->keeper ? keeper_view(queue->keeper) : NULL;
}

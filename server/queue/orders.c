#include "server/queue/orders.h"

#include "common/memory.h"
#include "server/queue/operations.h"
#include "server/queue/queue.h"

#define TICK_MS 20
#define MAX_KEPT_SCRATCH_SIZE MIB

/* The order's operations follow it in memory. */
struct store_request {
    struct order order;
    struct client *client;
    struct orders *orders;
    struct pending_reply *reply;
    orders_callback *then;
    void *context;
    uv_timer_t *timeout;
};

static struct store_request *request_of(struct order *order)
{
    return CONTAINER_OF(order, struct store_request, order);
}

/* A blocking order may stay for ever, so it counts as held by its client instead. */
static size_t size_in_flight(const struct order *order)
{
    return order->kind == ORDER_PLAIN && order->operations.size >= BUDGET_SMALL_SIZE
               ? order->operations.size
               : 0;
}

static struct store_request *place(struct orders *orders, struct client *client,
                                   enum order_kind kind, struct slice operations)
{
    struct store_request *placed = memory_new(sizeof(*placed) + operations.size);
    operations.data = memcpy(placed + 1, operations.data, operations.size);
    *placed = (struct store_request){
        .order = {.kind = kind, .operations = operations, .is_behind = client->replies.pending > 0},
        .client = client,
        .orders = orders,
    };
    placed->reply = replies_defer(client);
    if (size_in_flight(&placed->order) > 0)
        budget_add(client->set->net.budget, size_in_flight(&placed->order));
    desk_place(&orders->desk, &placed->order, client->set->net.loop->now_us);
    return placed;
}

static struct store_request *place_one(struct orders *orders, struct client *client,
                                       enum order_kind kind, const struct operation *operation)
{
    struct buffer *encoded = &orders->encoded;
    encoded->size = 0;
    message_put_operation(encoded, operation);
    return place(orders, client, kind, buffer_slice(encoded));
}

void orders_place(struct orders *orders, struct client *client, const struct operation *operation)
{
    place_one(orders, client, ORDER_PLAIN, operation);
}

void orders_place_together(struct orders *orders, struct client *client, struct slice operations,
                           orders_callback *then, void *context)
{
    struct store_request *placed = place(orders, client, ORDER_PLAIN, operations);
    placed->then = then;
    placed->context = context;
}

static void on_timeout(uv_timer_t *timer)
{
    struct store_request *placed = timer->data;
    desk_expire(&placed->orders->desk, &placed->order);
}

void orders_place_blocking(struct orders *orders, struct client *client,
                           const struct operation *operation, uint64_t timeout_ms)
{
    uv_loop_t *loop = &client->set->net.loop->uv;
    struct store_request *placed = place_one(orders, client, ORDER_BLOCKING, operation);
    client->blocked_on = placed;
    client->command_memory = placed->order.operations.size;
    client_count(client, STAT_BLOCKED_CLIENTS, 1);
    if (timeout_ms > 0) {
        placed->timeout = NEW(uv_timer_t);
        uv_timer_init(loop, placed->timeout);
        placed->timeout->data = placed;
        /* One more, because the loop's clock rounds down. */
        uv_update_time(loop);
        uv_timer_start(placed->timeout, on_timeout, timeout_ms + 1, 0);
    }
    if (client->connection.has_hung_up)
        client_finish(client);
}

void orders_abandon(struct client *client)
{
    if (client->blocked_on)
        desk_abandon(&client->blocked_on->orders->desk, &client->blocked_on->order);
}

bool orders_may_wait(const struct client *client, const struct user *user)
{
    struct slice operations = client->blocked_on ? client->blocked_on->order.operations : SLICE("");
    struct operation operation;
    struct slice name;
    while (message_next_operation(&operations, &operation))
        while (message_next_item(&operation.names, &name))
            if (!user_may(user, RIGHT_QUEUE, name))
                return false;
    return true;
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer);
}

static void unblock(struct store_request *placed)
{
    struct client *client = placed->client;
    client->blocked_on = NULL;
    client->command_memory = 0;
    stats_subtract(client->set->net.stats, STAT_BLOCKED_CLIENTS, 1);
    if (placed->timeout)
        uv_close((uv_handle_t *)placed->timeout, on_timer_closed);
}

static void reply_values(struct reply reply, struct slice values)
{
    reply_array(reply, message_count_items(values));
    for (struct slice value; message_next_item(&values, &value);)
        reply_bulk(reply, value);
}

static void reply_scan(const struct client *client, struct reply reply, struct result result)
{
    struct buffer allowed = {0};
    for (struct slice name; message_next_item(&result.values, &name);)
        if (client->identity.user && user_may(client->identity.user, RIGHT_QUEUE, name))
            encode_bytes(&allowed, name);
    reply_array(reply, 2);
    reply_decimal(reply, result.number);
    reply_values(reply, buffer_slice(&allowed));
    buffer_fini(&allowed);
}

static void count_jobs(struct stats *stats, const struct operation *operation, struct result result)
{
    if (operation->code == OPERATION_PUSH)
        stats_add(stats, STAT_JOBS_PUSHED, message_count_items(operation->values));
    else if (operations_took_jobs(operation, result))
        stats_add(stats, STAT_JOBS_POPPED,
                  operation->code == OPERATION_POP_MANY ? result.number : 1);
}

void orders_reply(struct client *client, struct reply reply, const struct operation *operation,
                  struct result result)
{
    struct slice first = message_first_item(result.values);
    count_jobs(client->set->net.stats, operation, result);
    switch (result.shape) {
    case RESULT_INTEGER:
        reply_integer(reply, (int64_t)result.number);
        break;
    case RESULT_NULL:
        reply_null(reply);
        break;
    case RESULT_NULL_ARRAY:
        reply_null_array(reply);
        break;
    case RESULT_BULK:
        reply_bulk(reply, first);
        break;
    case RESULT_ARRAY:
        reply_values(reply, result.values);
        break;
    case RESULT_SCAN:
        reply_scan(client, reply, result);
        break;
    case RESULT_STATUS:
        reply_status_slice(reply, first);
        break;
    default:
        reply_error(reply, "%.*s", (int)first.size, first.data);
    }
}

/* The connection stops sending first, so that no later reply can be taken for this order's. */
static void on_overdue(void *context UNUSED, struct order *order)
{
    struct client *client = request_of(order)->client;
    if (client->connection.state != CONNECTION_OPEN)
        return;
    if (!order->is_abandoned)
        client_log_cut(client, STAT_CUT_QUEUE,
                       "the queue node was lost, and may or may not have applied its command");
    connection_finish(&client->connection);
    client_finish(client);
}

static void write_reply(struct store_request *placed, struct reply reply, struct outcome outcome)
{
    struct client *client = placed->client;
    struct slice operations = placed->order.operations;
    struct operation operation;
    struct result result;

    if (placed->order.is_abandoned || !connection_is_sending(&client->connection)) {
        if (outcome.kind == OUTCOME_APPLIED)
            desk_put_back(&placed->orders->desk, operations, outcome.bytes);
    } else if (outcome.kind == OUTCOME_APPLIED) {
        message_next_operation(&operations, &operation);
        message_next_result(&outcome.bytes, &result);
        orders_reply(client, reply, &operation, result);
    } else {
        reply_error(reply, "%.*s", (int)outcome.bytes.size, outcome.bytes.data);
    }
}

static void on_done(void *context, struct order *order, struct outcome outcome)
{
    struct store_request *placed = request_of(order);
    struct client *client = placed->client;
    if (order->kind == ORDER_BLOCKING)
        unblock(placed);
    if (size_in_flight(order) > 0)
        budget_release(client->set->net.budget, size_in_flight(order));
    if (outcome.kind == OUTCOME_UNKNOWN)
        on_overdue(context, order);
    else if (outcome.kind == OUTCOME_REFUSED && !order->is_abandoned)
        client_count(client, STAT_REFUSED_QUEUE, 1);
    if (placed->then) {
        placed->then(placed->context, placed->reply, outcome);
    } else {
        write_reply(placed, replies_begin(placed->reply), outcome);
        replies_complete(placed->reply);
    }
    free(placed);
}

static void send_request(void *context, uint64_t route_id, struct blob *request)
{
    struct orders *orders = context;
    queue_send_request(orders->queue, orders->clients->net.loop, route_id, request);
}

void orders_init(struct orders *orders, struct client_set *clients, struct queue *queue,
                 uint32_t index)
{
    static const struct desk_handlers handlers = {send_request, on_done, on_overdue};
    orders->clients = clients;
    orders->queue = queue;
    desk_init(&orders->desk, index, &handlers, orders);
    list_init(&orders->paused);
    uv_timer_init(&clients->net.loop->uv, &orders->tick);
    queue_add_desk(queue, index, orders);
}

static void report_put_backs(const struct orders *orders, size_t count)
{
    if (count > 0)
        log_error(orders->clients->log,
                  "%zu pops for clients that had gone may not have been undone", count);
}

void orders_abort(struct orders *orders)
{
    report_put_backs(orders, desk_abort(&orders->desk));
}

void orders_set_route(struct orders *orders, const struct route *route)
{
    report_put_backs(
        orders, desk_set_route(&orders->desk, route, loop_read_clock(orders->clients->net.loop)));
}

static void free_scratch(struct orders *orders)
{
    buffer_fini(&orders->items);
    buffer_fini(&orders->encoded);
}

void orders_close(struct orders *orders)
{
    free_scratch(orders);
    CHECK(desk_is_idle(&orders->desk));
    uv_close((uv_handle_t *)&orders->tick, NULL);
}

bool orders_admit(struct orders *orders, struct client *client)
{
    return desk_has_room(&orders->desk) || client_pause(client, &orders->paused);
}

void orders_advance(struct orders *orders)
{
    desk_advance(&orders->desk, orders->clients->net.loop->now_us);
    if (desk_has_room(&orders->desk))
        client_resume_all(&orders->paused);
    if (desk_needs_ticks(&orders->desk))
        loop_wake_in(&orders->tick, TICK_MS);
    if (orders->items.capacity > MAX_KEPT_SCRATCH_SIZE)
        free_scratch(orders);
}

bool orders_have_work(const struct orders *orders)
{
    return desk_has_work(&orders->desk);
}

bool orders_are_idle(const struct orders *orders)
{
    return desk_is_idle(&orders->desk);
}

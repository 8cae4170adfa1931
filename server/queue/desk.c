#include "server/queue/desk.h"

#include "common/hash.h"
#include "common/memory.h"
#include "server/queue/operations.h"

#define MAX_WEIGHT (4 * MIB)
#define FULL_REQUEST_SIZE MIB
#define SWEEP_US (10 * MILLISECOND_US)

static struct order *order_of(struct list *link)
{
    return CONTAINER_OF(link, struct order, link);
}

void desk_init(struct desk *desk, uint32_t index, const struct desk_handlers *handlers,
               void *context)
{
    *desk = (struct desk){.handlers = handlers, .context = context, .index = index};
    list_init(&desk->waiting);
    list_init(&desk->sent);
    list_init(&desk->parked);
    list_init(&desk->dropped);
}

bool desk_is_idle(const struct desk *desk)
{
    return list_is_empty(&desk->waiting) && list_is_empty(&desk->sent) &&
           list_is_empty(&desk->parked) && list_is_empty(&desk->dropped);
}

bool desk_has_room(const struct desk *desk)
{
    return desk->weight < MAX_WEIGHT;
}

static bool can_send(const struct desk *desk)
{
    return desk->route.state == ROUTE_READY && list_is_empty(&desk->sent) &&
           !list_is_empty(&desk->waiting);
}

bool desk_needs_ticks(const struct desk *desk)
{
    return desk->route.state != ROUTE_READY && !desk_is_idle(desk);
}

bool desk_has_work(const struct desk *desk)
{
    return !list_is_empty(&desk->dropped) || can_send(desk);
}

/* Blocking orders may stay for ever, and a client has only one, so they take no room. */
static size_t weight_of(const struct order *order)
{
    bool takes_room = order->kind == ORDER_PLAIN && !order->is_internal;
    return takes_room ? sizeof(*order) + order->operations.size : 0;
}

void desk_place(struct desk *desk, struct order *order, uint64_t now_us)
{
    order->ticket = ++desk->last_ticket;
    order->placed_us = now_us;
    desk->weight += weight_of(order);
    list_append(&desk->waiting, &order->link);
}

static struct order *new_internal(enum order_kind kind, struct slice operations)
{
    struct order *order = memory_new(sizeof(*order) + operations.size);
    *order = (struct order){.kind = kind, .is_internal = true};
    order->operations =
        (struct slice){memcpy(order + 1, operations.data, operations.size), operations.size};
    return order;
}

void desk_put_back(struct desk *desk, struct slice operations, struct slice results)
{
    struct operation operation;
    struct result result;
    struct buffer undo = {0};
    if (message_next_operation(&operations, &operation) && message_next_result(&results, &result) &&
        operations_put_undo(&undo, &operation, result))
        /* At the front: of several jobs, the one taken last then goes back first. */
        list_append(desk->waiting.next, &new_internal(ORDER_PLAIN, buffer_slice(&undo))->link);
    buffer_fini(&undo);
}

static struct map_slot *find_parked(const struct desk *desk, uint64_t ticket)
{
    const struct map *map = &desk->parked_by_ticket;
    for (struct map_slot *slot = map_first(map, hash_number(ticket)); slot;
         slot = map_next(map, slot))
        if (((struct order *)slot->value.pointer)->ticket == ticket)
            return slot;
    return NULL;
}

static void finish(struct desk *desk, struct order *order, struct outcome outcome)
{
    if (order->stage == ORDER_PARKED)
        map_remove(&desk->parked_by_ticket, find_parked(desk, order->ticket));
    list_remove(&order->link);
    desk->weight -= weight_of(order);
    if (order->is_internal)
        free(order);
    else
        desk->handlers->on_done(desk->context, order, outcome);
}

/* Returns how many of them were putting jobs back. */
static size_t finish_unknown(struct desk *desk, struct list *orders)
{
    size_t put_backs = 0;
    while (!list_is_empty(orders)) {
        struct order *order = order_of(list_pop(orders));
        put_backs += order->is_internal && order->kind == ORDER_PLAIN;
        finish(desk, order, (struct outcome){.kind = OUTCOME_UNKNOWN});
    }
    return put_backs;
}

size_t desk_abort(struct desk *desk)
{
    /* In this order, because ending one order may abandon another, which moves it down the line. */
    finish_unknown(desk, &desk->parked);
    size_t put_backs = finish_unknown(desk, &desk->sent);
    put_backs += finish_unknown(desk, &desk->waiting);
    finish_unknown(desk, &desk->dropped);
    return put_backs;
}

static void place_cancel(struct desk *desk, const struct order *order)
{
    struct order *cancel = new_internal(ORDER_CANCEL, SLICE(""));
    cancel->ticket = order->ticket;
    list_append(&desk->waiting, &cancel->link);
}

void desk_expire(struct desk *desk, struct order *order)
{
    if (order->stage == ORDER_PARKED && !order->is_expired)
        place_cancel(desk, order);
    order->is_expired = true;
}

static void move_to(struct list *orders, struct order *order)
{
    list_remove(&order->link);
    list_append(orders, &order->link);
}

void desk_abandon(struct desk *desk, struct order *order)
{
    order->is_abandoned = true;
    desk_expire(desk, order);
    if (order->stage == ORDER_WAITING)
        move_to(&desk->dropped, order);
}

static void park(struct desk *desk, struct order *order)
{
    order->stage = ORDER_PARKED;
    order->is_behind = false;
    move_to(&desk->parked, order);
    map_add(&desk->parked_by_ticket, hash_number(order->ticket),
            (union map_value){.pointer = order});
    if (order->is_expired)
        place_cancel(desk, order);
}

/* Puts orders that are known not to have been applied back at the front. */
static void take_back(struct desk *desk, struct list *orders)
{
    LIST_FOR_EACH (link, orders) {
        order_of(link)->stage = ORDER_WAITING;
        if (order_of(link)->is_abandoned)
            move_to(&desk->dropped, order_of(link));
    }
    list_splice(orders, &desk->waiting);
    list_splice(&desk->waiting, orders);
}

void desk_on_message(struct desk *desk, struct slice message)
{
    struct message_head head;
    struct outcome outcome;
    if (!message_next_head(&message, &head))
        return;
    if (head.type == MESSAGE_WAKE) {
        struct map_slot *slot = find_parked(desk, head.number);
        if (slot && message_next_outcome(&message, &outcome))
            finish(desk, slot->value.pointer, outcome);
        return;
    }
    while (!list_is_empty(&desk->sent) && message_next_outcome(&message, &outcome)) {
        struct order *order = order_of(list_pop(&desk->sent));
        if (outcome.kind == OUTCOME_PARKED)
            park(desk, order);
        else
            finish(desk, order, outcome);
    }
    take_back(desk, &desk->sent);
}

size_t desk_set_route(struct desk *desk, const struct route *route, uint64_t now_us)
{
    size_t put_backs = 0;
    if (route->id != desk->route.id && route->last_ended_cleanly) {
        take_back(desk, &desk->sent);
        take_back(desk, &desk->parked);
        map_fini(&desk->parked_by_ticket);
    } else if (route->id != desk->route.id) {
        finish_unknown(desk, &desk->parked);
        put_backs = finish_unknown(desk, &desk->sent);
    }
    if (desk->route.state == ROUTE_READY)
        desk->unready_us = now_us;
    desk->route = *route;
    return put_backs;
}

static void send_request(struct desk *desk)
{
    struct buffer request = {0};
    message_put_head(&request,
                     (struct message_head){MESSAGE_REQUEST, desk->index, desk->route.epoch});
    for (struct list *link;
         request.size < FULL_REQUEST_SIZE && (link = list_pop(&desk->waiting));) {
        struct order *order = order_of(link);
        order->stage = ORDER_SENT;
        list_append(&desk->sent, link);
        message_put_order(
            &request, &(struct wire_order){(uint8_t)order->kind, order->ticket, order->operations});
    }
    struct blob *blob = blob_from_buffer(&request);
    desk->handlers->send(desk->context, desk->route.id, blob);
    blob_unref(blob);
}

static void report_overdue(struct desk *desk, struct list *orders)
{
    LIST_FOR_EACH (link, orders) {
        struct order *order = order_of(link);
        if (!order->is_internal && (order->kind != ORDER_BLOCKING || order->is_expired))
            desk->handlers->on_overdue(desk->context, order);
    }
}

/* `may_overtake_sent` says that no client still waits for a sent order, whose reply comes first. */
static bool should_refuse(const struct desk *desk, const struct order *order, uint64_t now_us,
                          bool may_overtake_sent)
{
    bool is_refused = desk->route.state == ROUTE_REFUSED;
    bool has_waited = is_refused || now_us - order->placed_us >= DESK_PATIENCE_US;
    if (order->is_internal || (order->kind == ORDER_BLOCKING && !order->is_expired && !is_refused))
        return false;
    return (order->kind == ORDER_BLOCKING && !order->is_behind) ||
           (has_waited && may_overtake_sent);
}

static void sweep(struct desk *desk, uint64_t now_us)
{
    bool is_overdue = now_us - desk->unready_us >= DESK_PATIENCE_US;
    desk->swept_us = now_us;
    if (is_overdue) {
        report_overdue(desk, &desk->sent);
        report_overdue(desk, &desk->parked);
    }

    LIST_FOR_EACH (link, &desk->waiting)
        if (should_refuse(desk, order_of(link), now_us, is_overdue || list_is_empty(&desk->sent)))
            move_to(&desk->dropped, order_of(link));
}

void desk_advance(struct desk *desk, uint64_t now_us)
{
    if (can_send(desk))
        send_request(desk);
    else if (desk_needs_ticks(desk) &&
             (desk->route.state == ROUTE_REFUSED || now_us - desk->swept_us >= SWEEP_US))
        sweep(desk, now_us);
    while (!list_is_empty(&desk->dropped))
        finish(desk, order_of(list_pop(&desk->dropped)),
               (struct outcome){OUTCOME_REFUSED, slice_of(desk->route.error)});
}

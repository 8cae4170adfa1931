#include "server/queue/service.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/quote.h"
#include "server/queue/store/store.h"

/* Orders beyond this much of answer go back to the desk, which bounds what one request can cost. */
#define FULL_ANSWER_SIZE (4 * MIB)
#define MAX_KEPT_SCRATCH_SIZE MIB

struct outgoing {
    uint64_t peer;
    struct buffer message;
};

static void on_push(void *context, struct list_name name)
{
    waiters_on_push(&((struct service *)context)->waiters, name);
}

/* On failure, `refusal` gets an error reply's text. */
static int open_store(struct service *service, struct buffer *refusal)
{
    const struct service_options *options = &service->options;
    buffer_printf(refusal, "ERR cannot open the queue store in %s: ",
                  quote(slice_of(options->directory)).text);
    int result =
        lists_open(&service->operations.lists, options->directory, options->max_size, refusal);
    if (result < 0)
        log_error(options->log, "%.*s", (int)(refusal->size - strlen("ERR ")),
                  refusal->data + strlen("ERR "));
    else
        buffer_fini(refusal);
    return result;
}

int service_init(struct service *service, const struct service_options *options)
{
    *service = (struct service){
        .options = *options,
        .operations = {.on_push = on_push, .context = service, .room.budget = options->budget},
        .absent_peers = RING_OF(uint64_t),
        .outgoing = RING_OF(struct outgoing),
    };
    waiters_init(&service->waiters, options->key);
    struct buffer refusal = {0};
    int result = store_exists(options->directory) ? open_store(service, &refusal) : 0;
    buffer_fini(&refusal);
    return result;
}

static void release_outgoing(struct service *service, bool should_send)
{
    for (struct outgoing *next; (next = ring_at(&service->outgoing, 0));) {
        struct blob *message = blob_from_buffer(&next->message);
        if (should_send)
            service->options.send(service->options.context, next->peer, message);
        blob_unref(message);
        ring_pop(&service->outgoing);
    }
}

void service_fini(struct service *service)
{
    release_outgoing(service, false);
    ring_fini(&service->outgoing);
    ring_fini(&service->absent_peers);
    waiters_fini(&service->waiters);
    lists_close(service->operations.lists);
    operations_fini(&service->operations);
}

static void set_epoch(struct service *service, uint64_t epoch, bool has_failed)
{
    waiters_fini(&service->waiters);
    service->epoch = epoch;
    service->options.on_epoch(service->options.context, epoch, has_failed);
}

/* Returns whether `result` is a failure. */
static bool report_failure(const struct service *service, int result)
{
    if (result < 0)
        log_error(service->options.log, "cannot write the queue store: %s",
                  strerrordesc_np(-result));
    if (result == -ENOTRECOVERABLE)
        _exit(EXIT_FAILURE);
    return result < 0;
}

void service_commit(struct service *service)
{
    int result = service->is_in_transaction ? lists_commit(service->operations.lists) : 0;
    service->is_in_transaction = false;
    if (service->options.budget)
        service->options.budget->in_store = service->waiters.memory;
    release_outgoing(service, result == 0);
    if (service->operations.room.size > 0 ||
        service->operations.values.capacity > MAX_KEPT_SCRATCH_SIZE)
        operations_fini(&service->operations);
    if (report_failure(service, result))
        set_epoch(service, 0, true);
}

bool service_needs_checkpoint(const struct service *service)
{
    return service->operations.lists && lists_need_checkpoint(service->operations.lists);
}

void service_checkpoint(struct service *service)
{
    service_commit(service);
    if (service_needs_checkpoint(service))
        report_failure(service, lists_checkpoint(service->operations.lists));
}

void service_set_open(struct service *service, bool is_open)
{
    service_commit(service);
    set_epoch(service, is_open ? ++service->last_epoch : 0, false);
}

static void begin_order(struct service *service)
{
    if (!service->is_in_transaction)
        lists_begin(service->operations.lists);
    service->is_in_transaction = true;
    service->operations.results.size = 0;
}

static struct outcome applied(const struct service *service)
{
    return (struct outcome){OUTCOME_APPLIED, buffer_slice(&service->operations.results)};
}

/* Returns its index in `outgoing`, which stays good until the commit. */
static size_t start_message(struct service *service, uint64_t peer, struct message_head head)
{
    struct outgoing *outgoing = ring_push(&service->outgoing);
    *outgoing = (struct outgoing){.peer = peer};
    message_put_head(&outgoing->message, head);
    return service->outgoing.count - 1;
}

static struct buffer *message_at(const struct service *service, size_t index)
{
    return &((struct outgoing *)ring_at(&service->outgoing, index))->message;
}

static void wake(struct service *service, struct waiter *waiter)
{
    struct message_head head = {MESSAGE_WAKE, waiter->from.desk, waiter->ticket};
    size_t index = start_message(service, waiter->from.peer, head);
    message_put_outcome(message_at(service, index), applied(service));
    waiters_remove(&service->waiters, waiter);
}

static bool is_empty_handed(enum result_shape shape)
{
    return shape == RESULT_NULL || shape == RESULT_NULL_ARRAY;
}

static void serve_waiters(struct service *service)
{
    for (struct waiter *waiter; (waiter = waiters_next(&service->waiters));) {
        begin_order(service);
        if (is_empty_handed(operations_apply(&service->operations, &waiter->operation)))
            waiters_on_empty(&service->waiters);
        else
            wake(service, waiter);
    }
}

static uint64_t *find_absent(const struct service *service, uint64_t peer)
{
    uint64_t *found;
    for (size_t i = 0; (found = ring_at(&service->absent_peers, i)) && *found != peer; i++)
        continue;
    return found;
}

static struct outcome take_or_park(struct service *service, struct desk_address from,
                                   struct wire_order order)
{
    struct operation operation;
    if (!message_next_operation(&order.operations, &operation) ||
        waiters_find(&service->waiters, from, order.ticket))
        return (struct outcome){OUTCOME_REFUSED, SLICE("ERR the queue node got a malformed order")};
    bool is_absent = find_absent(service, from.peer) != NULL;
    if (!is_absent && !is_empty_handed(operations_apply(&service->operations, &operation)))
        return applied(service);
    /* The larger it is, the sooner it is refused, which leaves room for the usual ones. */
    const struct budget *budget = service->options.budget;
    if (budget && service->waiters.memory + 16 * waiters_cost(&operation) > budget->limit / 4)
        return (struct outcome){
            OUTCOME_REFUSED, SLICE("OOM there is no room for it to wait within max-client-memory")};
    waiters_add(&service->waiters, from, order.ticket, &operation)->is_absent = is_absent;
    return (struct outcome){.kind = OUTCOME_PARKED};
}

static struct outcome cancel(struct service *service, struct desk_address from, uint64_t ticket)
{
    struct waiter *waiter = waiters_find(&service->waiters, from, ticket);
    message_put_result(&service->operations.results, (struct result){.shape = RESULT_NULL_ARRAY});
    if (waiter)
        wake(service, waiter);
    return applied(service);
}

static struct outcome apply_order(struct service *service, struct desk_address from,
                                  struct wire_order order)
{
    begin_order(service);
    if (order.kind == ORDER_BLOCKING)
        return take_or_park(service, from, order);
    if (order.kind == ORDER_CANCEL)
        return cancel(service, from, order.ticket);

    size_t cost = operations_cost(order.operations);
    int room = cost > 0 ? lists_check_room(service->operations.lists, cost) : 0;
    if (room < 0)
        return (struct outcome){
            OUTCOME_REFUSED,
            slice_of(room == -EDQUOT
                         ? "OOM the queue store has reached max-queue-size; nothing was applied"
                         : "OOM the queue node's disk is full; nothing was applied")};
    for (struct operation operation; message_next_operation(&order.operations, &operation);)
        operations_apply(&service->operations, &operation);
    return applied(service);
}

/* Until a checkpoint, jobs that have come and gone since the last one still count as stored. */
static void make_room(struct service *service, struct slice orders)
{
    if (!service_needs_checkpoint(service))
        return;
    size_t cost = 0;
    for (struct wire_order order; message_next_order(&orders, &order);)
        cost += operations_cost(order.operations);
    if (cost > 0 && lists_check_room(service->operations.lists, cost) < 0)
        service_checkpoint(service);
}

void service_on_request(struct service *service, uint64_t peer, struct slice request)
{
    struct message_head head;
    if (!message_next_head(&request, &head))
        return;
    make_room(service, request); /* which may end the epoch */
    if (service->epoch == 0 || head.number != service->epoch)
        return;
    struct buffer refusal = {0};
    bool has_store = service->operations.lists || open_store(service, &refusal) == 0;
    struct desk_address from = {peer, head.desk};
    size_t answer =
        start_message(service, peer, (struct message_head){MESSAGE_ANSWER, head.desk, 0});

    bool must_commit = false;
    for (struct wire_order order; !must_commit && message_next_order(&request, &order);) {
        struct outcome outcome = has_store
                                     ? apply_order(service, from, order)
                                     : (struct outcome){OUTCOME_REFUSED, buffer_slice(&refusal)};
        message_put_outcome(message_at(service, answer), outcome);
        serve_waiters(service);
        must_commit = message_at(service, answer)->size >= FULL_ANSWER_SIZE ||
                      (has_store && lists_should_commit(service->operations.lists));
    }
    buffer_fini(&refusal);
    if (must_commit)
        service_commit(service);
}

void service_on_peer(struct service *service, uint64_t peer, enum peer_state state)
{
    uint64_t *absent = find_absent(service, peer);
    if (absent) {
        *absent = *(uint64_t *)ring_at(&service->absent_peers, 0);
        ring_pop(&service->absent_peers);
    }
    if (state == PEER_ABSENT)
        *(uint64_t *)ring_push(&service->absent_peers) = peer;

    if (state == PEER_GONE)
        waiters_remove_peer(&service->waiters, peer);
    else
        waiters_set_absent(&service->waiters, peer, state == PEER_ABSENT);
    serve_waiters(service);
}

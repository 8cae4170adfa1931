#include "tests/sim/forwarding.h"

#include "common/memory.h"
#include "server/queue/router.h"
#include "server/queue/service.h"
#include "tests/sim/jobs.h"
#include "tests/sim/process.h"

enum thread {
    THREAD_ROUTER = FORWARDING_DESKS, /* those before it have a desk each */
    THREAD_SERVICE,
    THREAD_COUNT,
};

struct forwarding {
    struct process *process;
    struct desk desks[FORWARDING_DESKS];
    struct router router;
    struct service service; /* only on the queue node */
    struct ring mailboxes[THREAD_COUNT];
    bool is_closed;
};

struct envelope {
    enum {
        MESSAGE_FOR_DESK,
        ROUTE_FOR_DESK,
        REQUEST_FOR_ROUTER,
        ANSWER_FOR_ROUTER,
        EPOCH_FOR_ROUTER,
        REQUEST_FOR_SERVICE,
        OPENING_FOR_SERVICE,
        PEER_FOR_SERVICE,
    } kind;
    struct blob *blob;
    uint64_t number;
    int state;
};

static void post(struct forwarding *self, size_t thread, struct envelope envelope)
{
    if ((self->is_closed && thread != THREAD_ROUTER) ||
        (thread == THREAD_SERVICE && !self->router.own.claims))
        return;
    if (envelope.blob)
        blob_ref(envelope.blob);
    *(struct envelope *)ring_push(&self->mailboxes[thread]) = envelope;
    process_wake(self->process);
}

static void deliver(struct forwarding *self, size_t thread, struct envelope envelope)
{
    switch (envelope.kind) {
    case MESSAGE_FOR_DESK:
        desk_on_message(&self->desks[thread], envelope.blob->bytes);
        break;
    case ROUTE_FOR_DESK:
        jobs_excuse(self->process->sim,
                    desk_set_route(&self->desks[thread], (const void *)envelope.blob->bytes.data,
                                   process_now_us(self->process)));
        break;
    case REQUEST_FOR_ROUTER:
        router_on_request(&self->router, envelope.number, envelope.blob);
        break;
    case ANSWER_FOR_ROUTER:
        router_on_answer(&self->router, envelope.number, envelope.blob);
        break;
    case EPOCH_FOR_ROUTER:
        router_on_epoch(&self->router, envelope.number, envelope.state);
        break;
    case REQUEST_FOR_SERVICE:
        service_on_request(&self->service, envelope.number, envelope.blob->bytes);
        break;
    case OPENING_FOR_SERVICE:
        service_set_open(&self->service, envelope.state);
        break;
    case PEER_FOR_SERVICE:
        service_on_peer(&self->service, envelope.number, (enum peer_state)envelope.state);
    }
}

static void empty_mailbox(struct forwarding *self, size_t thread, bool should_deliver)
{
    for (const struct envelope *next; (next = ring_at(&self->mailboxes[thread], 0));) {
        struct envelope envelope = *next;
        ring_pop(&self->mailboxes[thread]);
        if (should_deliver)
            deliver(self, thread, envelope);
        blob_unref(envelope.blob);
    }
}

static void run_thread(struct forwarding *self, size_t thread)
{
    empty_mailbox(self, thread, true);
    if (thread < FORWARDING_DESKS)
        desk_advance(&self->desks[thread], process_now_us(self->process));
    else if (thread == THREAD_SERVICE && self->router.own.claims)
        service_commit(&self->service);
}

static void send_letter(void *self, uint64_t peer, struct blob *letter)
{
    cluster_send_unicast(((struct forwarding *)self)->process->cluster, peer, letter);
}

static void to_desk(void *self, uint32_t desk, struct blob *message)
{
    post(self, desk, (struct envelope){MESSAGE_FOR_DESK, message, 0, 0});
}

static void on_route(void *self, const struct route *route)
{
    struct blob *copy = blob_copy((struct slice){(const char *)route, sizeof(*route)});
    for (size_t desk = 0; desk < FORWARDING_DESKS; desk++)
        post(self, desk, (struct envelope){ROUTE_FOR_DESK, copy, 0, 0});
    blob_unref(copy);
}

static void to_service(void *self, uint64_t peer, struct blob *request)
{
    post(self, THREAD_SERVICE, (struct envelope){REQUEST_FOR_SERVICE, request, peer, 0});
}

static void set_open(void *self, bool is_open)
{
    post(self, THREAD_SERVICE, (struct envelope){OPENING_FOR_SERVICE, NULL, 0, is_open});
}

static void send_request(void *self, uint64_t route_id, struct blob *request)
{
    post(self, THREAD_ROUTER, (struct envelope){REQUEST_FOR_ROUTER, request, route_id, 0});
}

static void on_answer(void *self, uint64_t peer, struct blob *message)
{
    post(self, THREAD_ROUTER, (struct envelope){ANSWER_FOR_ROUTER, message, peer, 0});
}

static void on_epoch(void *self, uint64_t epoch, bool has_failed)
{
    post(self, THREAD_ROUTER, (struct envelope){EPOCH_FOR_ROUTER, NULL, epoch, has_failed});
}

static void on_letter(void *process, uint64_t peer, struct blob *letter)
{
    router_on_letter(&((struct process *)process)->forwarding->router, peer, letter);
}

static void on_peer(void *process, uint64_t peer, enum peer_state state)
{
    struct forwarding *self = ((struct process *)process)->forwarding;
    if (!self)
        return;
    sim_trace(process, "finds peer %d in state %d", (int)peer, state);
    post(self, THREAD_SERVICE, (struct envelope){PEER_FOR_SERVICE, NULL, peer, (int)state});
    router_on_peer(&self->router, peer, state);
}

static void start_service(struct forwarding *self)
{
    static const struct hash_key key;
    struct service_options options = {
        .directory = jobs_directory(self->process->sim),
        .max_size = JOBS_STORE_SIZE,
        .key = &key,
        .log = (struct log *)self->process,
        .context = self,
        .send = on_answer,
        .on_epoch = on_epoch,
    };
    CHECK(service_init(&self->service, &options) == 0);
}

struct cluster_peer_callbacks forwarding_start(struct process *process)
{
    static const struct desk_handlers for_desks = {send_request, jobs_on_done, jobs_on_overdue};
    static const struct router_handlers for_router = {send_letter, to_desk, on_route, to_service,
                                                      set_open};
    if (!process->sim->jobs)
        return (struct cluster_peer_callbacks){0};

    struct forwarding *self = process->forwarding = NEW(struct forwarding);
    self->process = process;
    for (size_t thread = 0; thread < THREAD_COUNT; thread++)
        self->mailboxes[thread] = RING_OF(struct envelope);
    for (uint32_t desk = 0; desk < FORWARDING_DESKS; desk++)
        desk_init(&self->desks[desk], desk, &for_desks, self);
    router_init(&self->router, "a", process->node == NODE_A, (struct log *)process, &for_router,
                self);
    if (self->router.own.claims)
        start_service(self);
    return (struct cluster_peer_callbacks){process, on_letter, on_peer};
}

static bool has_work(const struct forwarding *self, size_t thread)
{
    return self->mailboxes[thread].count > 0 ||
           (thread < FORWARDING_DESKS && desk_has_work(&self->desks[thread]));
}

void forwarding_take_turn(struct process *process)
{
    struct forwarding *self = process->forwarding;
    if (!self || self->is_closed)
        return;
    if (process->has_joined && !self->router.is_serving)
        router_set_serving(&self->router, true);
    for (size_t thread = 0; thread < THREAD_COUNT; thread++) {
        if (sim_chance(process->sim, 60))
            run_thread(self, thread);
        if (has_work(self, thread))
            process_wake(process);
    }
}

static void abort_desks(struct forwarding *self)
{
    for (size_t desk = 0; desk < FORWARDING_DESKS; desk++)
        jobs_excuse(self->process->sim, desk_abort(&self->desks[desk]));
}

void forwarding_close(struct process *process)
{
    struct forwarding *self = process->forwarding;
    if (!self)
        return;
    abort_desks(self);
    router_set_serving(&self->router, false);
    self->is_closed = true;
    run_thread(self, THREAD_SERVICE);
    run_thread(self, THREAD_ROUTER);
}

void forwarding_stop(struct process *process)
{
    struct forwarding *self = process->forwarding;
    if (!self)
        return;
    abort_desks(self);
    for (size_t thread = 0; thread < THREAD_COUNT; thread++) {
        empty_mailbox(self, thread, false);
        ring_fini(&self->mailboxes[thread]);
    }
    if (self->router.own.claims)
        service_fini(&self->service);
    router_fini(&self->router);
    free(self);
    process->forwarding = NULL;
}

struct desk *forwarding_desk(const struct process *process, size_t index)
{
    return &process->forwarding->desks[index];
}

bool forwarding_is_idle(const struct process *process)
{
    const struct forwarding *self = process->forwarding;
    size_t held = self->service.waiters.by_ticket.count + self->service.waiters.lines.count +
                  self->service.outgoing.count;
    for (size_t thread = 0; thread < THREAD_COUNT; thread++)
        held += self->mailboxes[thread].count;
    for (const struct desk *desk = self->desks; desk < self->desks + FORWARDING_DESKS; desk++)
        held += !desk_is_idle(desk) + desk->weight + desk->parked_by_ticket.count;

    size_t surplus = self->service.absent_peers.count;
    LIST_FOR_EACH (link, &self->router.stances)
        surplus++;
    for (enum node node = 0; node < MAX_NODES; node++)
        surplus -= sim_is_running(process->sim, node);
    return held == 0 && surplus == 0;
}

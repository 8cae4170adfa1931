#include "server/queue/router.h"

#include "common/memory.h"
#include "common/quote.h"

static struct stance *stance_of(struct list *link)
{
    return CONTAINER_OF(link, struct stance, link);
}

static struct stance *find_stance(const struct router *router, uint64_t peer)
{
    LIST_FOR_EACH (link, &router->stances)
        if (stance_of(link)->peer == peer)
            return stance_of(link);
    return NULL;
}

static void tell_peers(struct router *router)
{
    LIST_FOR_EACH (link, &router->stances) {
        struct stance *stance = stance_of(link);
        if (stance->is_told || stance == &router->own)
            continue;
        struct buffer letter = {0};
        message_put_head(&letter, (struct message_head){MESSAGE_STANCE, 0, router->own.epoch});
        encode_u8(&letter, router->own.claims);
        encode_bytes(&letter, slice_of(router->own.queue_node));
        struct blob *blob = blob_from_buffer(&letter);
        router->handlers->send_letter(router->context, stance->peer, blob);
        blob_unref(blob);
        stance->is_told = true;
    }
}

/* What the stances of the present members add up to. */
struct verdict {
    const struct stance *owner;
    const struct stance *dissenter;
    size_t claimants;
    bool has_heard_all;
};

static struct verdict judge(const struct router *router)
{
    struct verdict verdict = {.has_heard_all = true};
    LIST_FOR_EACH (link, &router->stances) {
        const struct stance *stance = stance_of(link);
        if (!stance->is_present)
            continue;
        verdict.has_heard_all &= stance->is_known;
        if (stance->queue_node[0] && strcmp(stance->queue_node, router->own.queue_node) != 0) {
            verdict.dissenter = stance;
        } else if (stance->claims) {
            verdict.owner = stance;
            verdict.claimants++;
        }
    }
    return verdict;
}

/* Writes the error for orders that cannot be taken, and returns whether that is all of them. */
static bool explain(struct router *router, const struct verdict *verdict)
{
    char *error = router->route.error;
    size_t size = sizeof(router->route.error);
    struct quoted name = quote(slice_of(router->own.queue_node));
    if (!router->own.queue_node[0])
        snprintf(error, size,
                 "ERR lists in a cluster need the queue-node setting: give every node "
                 "the node-name of the one that is to store them");
    else if (verdict->dissenter)
        snprintf(error, size, "ERR nodes disagree about queue-node: this one has %s, another %s",
                 name.text, quote(slice_of(verdict->dissenter->queue_node)).text);
    else if (verdict->claimants > 1)
        snprintf(error, size, "ERR %zu nodes have the node-name %s, which is the queue-node",
                 verdict->claimants, name.text);
    else
        snprintf(error, size, "TRYAGAIN the queue node %s is not available; nothing was applied",
                 name.text);
    return error[0] == 'E';
}

/* A route outlives its peer's absence, since letters do, unless another process takes over. */
static void choose_route(struct router *router, const struct stance *owner)
{
    struct route *route = &router->route;
    const struct stance *present = find_stance(router, router->route_peer);
    if (route->id != 0 && (!present || present->epoch != route->epoch ||
                           (owner && owner != present && owner->epoch != 0))) {
        route->last_ended_cleanly = present && present->epoch != route->epoch;
        route->id = 0;
    }
    if (route->id == 0 && owner && owner->epoch != 0) {
        route->id = ++router->last_route_id;
        route->epoch = owner->epoch;
        router->route_peer = owner->peer;
    }
}

static void update_service(struct router *router, const struct verdict *verdict, bool is_refused)
{
    bool should_open = router->own.claims && router->is_serving && !is_refused &&
                       !router->has_failed && (router->is_open || verdict->has_heard_all);
    if (should_open == router->is_open)
        return;
    router->is_open = should_open;
    router->handlers->set_open(router->context, should_open);
}

static void update(struct router *router)
{
    struct route *route = &router->route;
    struct verdict verdict = judge(router);
    bool is_refused = explain(router, &verdict);
    if (is_refused && route->state != ROUTE_REFUSED && router->own.queue_node[0])
        log_error(router->log, "refusing list commands: %s", route->error + strlen("ERR "));

    const struct stance *owner = is_refused ? NULL : verdict.owner;
    choose_route(router, owner);
    if (is_refused)
        route->state = ROUTE_REFUSED;
    else
        route->state =
            route->id != 0 && owner && owner->peer == router->route_peer ? ROUTE_READY : ROUTE_AWAY;
    router->handlers->on_route(router->context, route);
    update_service(router, &verdict, is_refused);
    tell_peers(router);
}

void router_init(struct router *router, const char *queue_node, bool claims, struct log *log,
                 const struct router_handlers *handlers, void *context)
{
    *router = (struct router){
        .handlers = handlers,
        .context = context,
        .log = log,
        .own = {.peer = ROUTER_SELF, .is_present = true, .is_known = true, .claims = claims},
    };
    snprintf(router->own.queue_node, sizeof(router->own.queue_node), "%s",
             queue_node ? queue_node : "");
    list_init(&router->stances);
    list_append(&router->stances, &router->own.link);
}

void router_fini(struct router *router)
{
    LIST_FOR_EACH (link, &router->stances)
        if (stance_of(link) != &router->own)
            free(stance_of(link));
}

void router_set_serving(struct router *router, bool is_serving)
{
    router->is_serving = is_serving;
    update(router);
}

void router_retry(struct router *router)
{
    router->has_failed = false;
    update(router);
}

static struct stance *find_or_add_stance(struct router *router, uint64_t peer)
{
    struct stance *stance = find_stance(router, peer);
    if (!stance) {
        stance = NEW(struct stance);
        stance->peer = peer;
        list_append(&router->stances, &stance->link);
    }
    return stance;
}

void router_on_peer(struct router *router, uint64_t peer, enum peer_state state)
{
    struct stance *stance = find_or_add_stance(router, peer);
    stance->is_present = state == PEER_PRESENT;
    if (state == PEER_GONE) {
        list_remove(&stance->link);
        free(stance);
    }
    update(router);
}

static void on_stance(struct router *router, uint64_t peer, uint64_t epoch, struct slice rest)
{
    struct decoder in = {.rest = rest};
    bool claims = decode_u8(&in);
    struct slice name = decode_bytes(&in);
    struct stance *stance = find_or_add_stance(router, peer);
    stance->is_known = true;
    stance->claims = claims;
    stance->epoch = epoch;
    snprintf(stance->queue_node, sizeof(stance->queue_node), "%.*s", (int)name.size, name.data);
    update(router);
}

void router_on_letter(struct router *router, uint64_t peer, struct blob *letter)
{
    struct slice rest = letter->bytes;
    struct message_head head;
    if (!message_next_head(&rest, &head))
        return;
    if (head.type == MESSAGE_STANCE)
        on_stance(router, peer, head.number, rest);
    else if (head.type == MESSAGE_REQUEST && router->own.claims)
        router->handlers->to_service(router->context, peer, letter);
    else if ((head.type == MESSAGE_ANSWER || head.type == MESSAGE_WAKE) && router->route.id != 0 &&
             peer == router->route_peer)
        router->handlers->to_desk(router->context, head.desk, letter);
}

void router_on_request(struct router *router, uint64_t route_id, struct blob *request)
{
    /* If the route has changed, the desk is about to hear so, and will deal with its orders. */
    if (route_id != router->route.id)
        return;
    if (router->route_peer == ROUTER_SELF)
        router->handlers->to_service(router->context, ROUTER_SELF, request);
    else
        router->handlers->send_letter(router->context, router->route_peer, request);
}

void router_on_answer(struct router *router, uint64_t peer, struct blob *message)
{
    if (peer == ROUTER_SELF)
        router_on_letter(router, peer, message);
    else
        router->handlers->send_letter(router->context, peer, message);
}

void router_on_epoch(struct router *router, uint64_t epoch, bool has_failed)
{
    router->has_failed |= has_failed;
    router->own.epoch = epoch;
    LIST_FOR_EACH (link, &router->stances)
        stance_of(link)->is_told = false;
    update(router);
}

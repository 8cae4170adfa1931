#include "server/store/leader_tracker.h"

#include "common/memory.h"
#include "common/quote.h"

static struct node_status *status_of(struct list *link)
{
    return CONTAINER_OF(link, struct node_status, link);
}

static struct node_status *find_status(const struct leader_tracker *tracker, uint64_t peer)
{
    LIST_FOR_EACH (link, &tracker->statuses)
        if (status_of(link)->peer == peer)
            return status_of(link);
    return NULL;
}

static void tell_peers(struct leader_tracker *tracker)
{
    LIST_FOR_EACH (link, &tracker->statuses) {
        struct node_status *status = status_of(link);
        if (status->is_told || status == &tracker->own)
            continue;
        struct buffer message = {0};
        message_put_head(buffer_extend(&message, MESSAGE_HEAD_SIZE),
                         (struct message_head){MESSAGE_STATUS, .epoch = tracker->own.epoch});
        encode_u8(&message, tracker->own.claims);
        encode_bytes(&message, slice_of(tracker->own.queue_node));
        store_identity_encode(tracker->own.store, &message);
        store_identity_encode(tracker->own.remembered, &message);
        struct blob *blob = blob_from_buffer(&message);
        tracker->handlers->send_unicast(tracker->context, status->peer, blob);
        blob_unref(blob);
        status->is_told = true;
    }
}

/* What the statuses of the present members add up to. */
struct verdict {
    const struct node_status *owner;
    const struct node_status *dissenter;
    const struct node_status *objector; /* it remembers another store than the owner's */
    size_t claimants;
    bool has_rival_stores; /* among those */
    bool has_heard_all;
};

static struct verdict judge(const struct leader_tracker *tracker)
{
    struct verdict verdict = {.has_heard_all = true};
    LIST_FOR_EACH (link, &tracker->statuses) {
        const struct node_status *status = status_of(link);
        if (!status->is_present)
            continue;
        verdict.has_heard_all &= status->is_known;
        if (status->queue_node[0] && strcmp(status->queue_node, tracker->own.queue_node) != 0) {
            verdict.dissenter = status;
        } else if (status->claims) {
            verdict.has_rival_stores |=
                verdict.owner && verdict.owner->store.id != status->store.id;
            verdict.owner = status;
            verdict.claimants++;
        }
    }
    LIST_FOR_EACH (link, &tracker->statuses)
        if (verdict.owner && status_of(link)->is_present &&
            !store_identity_follows(verdict.owner->store, status_of(link)->remembered))
            verdict.objector = status_of(link);
    return verdict;
}

/* Writes the error for commands that cannot be taken, and returns whether nothing may be served. */
static bool explain(struct leader_tracker *tracker, const struct verdict *verdict)
{
    char *error = tracker->route.error;
    size_t size = sizeof(tracker->route.error);
    struct quoted name = quote(slice_of(tracker->own.queue_node));
    if (!tracker->own.queue_node[0])
        snprintf(error, size,
                 "ERR lists in a cluster need the queue-node setting: give every node "
                 "the node-name of the one that is to store them");
    else if (verdict->dissenter)
        snprintf(error, size, "ERR nodes disagree about queue-node: this one has %s, another %s",
                 name.text, quote(slice_of(verdict->dissenter->queue_node)).text);
    else if (verdict->claimants > 1)
        snprintf(error, size, "ERR %zu nodes have the node-name %s, which is the queue-node",
                 verdict->claimants, name.text);
    else if (verdict->objector)
        snprintf(error, size,
                 "ERR the queue node %s has the store " STORE_ID_FORMAT
                 ", but the cluster has had " STORE_ID_FORMAT
                 ": give it back its data-dir, or run fanbus --recover-store there to go on with "
                 "this one",
                 name.text, verdict->owner->store.id, verdict->objector->remembered.id);
    else if (tracker->failure[0])
        snprintf(error, size, "ERR %s", tracker->failure);
    else
        snprintf(error, size, "TRYAGAIN the queue node %s is not available; nothing was applied",
                 name.text);
    return error[0] == 'E';
}

/* A route outlives its peer's absence, since unicasts do, unless another process takes over. */
static void choose_route(struct leader_tracker *tracker, const struct node_status *owner)
{
    struct route *route = &tracker->route;
    const struct node_status *present = find_status(tracker, tracker->route_peer);
    if (route->id != 0 && (!present || present->epoch != route->epoch ||
                           (owner && owner != present && owner->epoch != 0))) {
        route->id = 0;
    }
    if (route->id == 0 && owner && owner->epoch != 0) {
        route->id = ++tracker->last_route_id;
        route->epoch = owner->epoch;
        tracker->route_peer = owner->peer;
    }
}

static void update_server(struct leader_tracker *tracker, const struct verdict *verdict,
                          bool is_stopped)
{
    bool should_open = tracker->own.claims && tracker->is_serving && !is_stopped &&
                       !tracker->has_failed && (tracker->is_open || verdict->has_heard_all);
    if (should_open == tracker->is_open)
        return;
    tracker->is_open = should_open;
    tracker->handlers->set_open(tracker->context, should_open);
}

static void change_status(struct leader_tracker *tracker)
{
    LIST_FOR_EACH (link, &tracker->statuses)
        status_of(link)->is_told = false;
}

/* The store that is being served. Until there is one, it takes another node's word, so that the
 * memory outlasts a rolling restart. */
static void remember(struct leader_tracker *tracker, const struct node_status *owner)
{
    struct store_identity store = tracker->own.remembered;
    if (owner && owner->epoch != 0)
        store = owner->store;
    LIST_FOR_EACH (link, &tracker->statuses)
        if (store.id == 0)
            store = status_of(link)->remembered;
    if (store.id != tracker->own.remembered.id) {
        tracker->own.remembered = store;
        change_status(tracker);
    }
}

/* A queue node that has died unheard counts as present for a while, beside its successor. */
static bool may_be_restarting(const struct verdict *verdict)
{
    return verdict->claimants > 1 && !verdict->has_rival_stores && !verdict->dissenter;
}

static void update(struct leader_tracker *tracker)
{
    struct route *route = &tracker->route;
    struct verdict verdict = judge(tracker);
    bool is_stopped = explain(tracker, &verdict);
    bool is_refused = is_stopped && !may_be_restarting(&verdict);
    if (is_refused && route->state != ROUTE_REFUSED && tracker->own.queue_node[0])
        log_error(tracker->log, "refusing list commands: %s", route->error + strlen("ERR "));

    const struct node_status *owner = is_stopped ? NULL : verdict.owner;
    choose_route(tracker, owner);
    remember(tracker, owner);
    if (is_refused)
        route->state = ROUTE_REFUSED;
    else
        route->state = route->id != 0 && owner && owner->peer == tracker->route_peer ? ROUTE_READY
                                                                                     : ROUTE_AWAY;
    tracker->handlers->on_route(tracker->context, route);
    update_server(tracker, &verdict, is_stopped);
    tell_peers(tracker);
}

void tracker_init(struct leader_tracker *tracker, const char *queue_node, bool claims,
                  struct log *log, const struct tracker_handlers *handlers, void *context)
{
    *tracker = (struct leader_tracker){
        .handlers = handlers,
        .context = context,
        .log = log,
        .own = {.peer = PEER_SELF, .is_present = true, .is_known = true, .claims = claims},
    };
    snprintf(tracker->own.queue_node, sizeof(tracker->own.queue_node), "%s",
             queue_node ? queue_node : "");
    list_init(&tracker->statuses);
    list_append(&tracker->statuses, &tracker->own.link);
}

void tracker_fini(struct leader_tracker *tracker)
{
    LIST_FOR_EACH (link, &tracker->statuses)
        if (status_of(link) != &tracker->own)
            free(status_of(link));
}

void tracker_set_store(struct leader_tracker *tracker, struct store_identity store)
{
    tracker->own.store = store;
    change_status(tracker);
}

void tracker_on_failure(struct leader_tracker *tracker, struct slice reason)
{
    snprintf(tracker->failure, sizeof(tracker->failure), "%.*s", (int)reason.size, reason.data);
    update(tracker);
}

void tracker_set_serving(struct leader_tracker *tracker, bool is_serving)
{
    tracker->is_serving = is_serving;
    update(tracker);
}

void tracker_retry(struct leader_tracker *tracker)
{
    tracker->has_failed = false;
    tracker->failure[0] = '\0';
    update(tracker);
}

static struct node_status *find_or_add_status(struct leader_tracker *tracker, uint64_t peer)
{
    struct node_status *status = find_status(tracker, peer);
    if (!status) {
        status = NEW(struct node_status);
        status->peer = peer;
        list_append(&tracker->statuses, &status->link);
    }
    return status;
}

void tracker_on_peer(struct leader_tracker *tracker, uint64_t peer, enum peer_state state)
{
    struct node_status *status = find_or_add_status(tracker, peer);
    status->is_present = state == PEER_PRESENT;
    if (state == PEER_GONE) {
        list_remove(&status->link);
        free(status);
    }
    update(tracker);
}

static void on_status(struct leader_tracker *tracker, uint64_t peer, uint64_t epoch,
                      struct slice rest)
{
    struct decoder in = {.rest = rest};
    bool claims = decode_u8(&in);
    struct slice name = decode_bytes(&in);
    struct node_status *status = find_or_add_status(tracker, peer);
    status->is_known = true;
    status->claims = claims;
    status->epoch = epoch;
    status->store = store_identity_decode(&in);
    status->remembered = store_identity_decode(&in);
    snprintf(status->queue_node, sizeof(status->queue_node), "%.*s", (int)name.size, name.data);
    update(tracker);
}

void tracker_on_unicast(struct leader_tracker *tracker, uint64_t peer, struct blob *message)
{
    struct slice rest = message->bytes;
    struct message_head head;
    if (!message_next_head(&rest, &head))
        return;
    if (head.type == MESSAGE_STATUS)
        on_status(tracker, peer, head.epoch, rest);
    else if ((head.type == MESSAGE_OPEN || head.type == MESSAGE_REQUESTS) && tracker->own.claims)
        tracker->handlers->to_server(tracker->context, peer, message);
    else if (tracker->route.id != 0 && peer == tracker->route_peer)
        tracker->handlers->to_session(tracker->context, head.worker, message);
}

void tracker_from_session(struct leader_tracker *tracker, uint64_t route_id, struct blob *message)
{
    /* If the route has changed, the session is about to hear so, and will deal with its requests.
     */
    if (route_id != tracker->route.id)
        return;
    if (tracker->route_peer == PEER_SELF)
        tracker->handlers->to_server(tracker->context, PEER_SELF, message);
    else
        tracker->handlers->send_unicast(tracker->context, tracker->route_peer, message);
}

void tracker_from_server(struct leader_tracker *tracker, uint64_t peer, struct blob *message)
{
    if (peer == PEER_SELF)
        tracker_on_unicast(tracker, peer, message);
    else
        tracker->handlers->send_unicast(tracker->context, peer, message);
}

void tracker_on_epoch(struct leader_tracker *tracker, uint64_t epoch, bool has_failed)
{
    tracker->has_failed |= has_failed;
    tracker->own.epoch = epoch;
    change_status(tracker);
    update(tracker);
}

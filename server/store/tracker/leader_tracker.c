#include "server/store/tracker/leader_tracker.h"

#include "common/memory.h"
#include "common/quote.h"

static struct node_status *find_status(const struct leader_tracker *tracker, uint64_t peer)
{
    LIST_FOR_EACH (link, &tracker->statuses)
        if (node_status_of(link)->peer == peer)
            return node_status_of(link);
    return NULL;
}

static void tell_peers(struct leader_tracker *tracker)
{
    struct buffer message = {0};
    node_status_encode(&tracker->own, &message);
    bool is_new = !tracker->told || !slice_equal(tracker->told->bytes, buffer_slice(&message));
    blob_unref(tracker->told);
    tracker->told = blob_from_buffer(&message);
    LIST_FOR_EACH (link, &tracker->statuses) {
        struct node_status *status = node_status_of(link);
        status->is_told &= !is_new;
        /* What an absent one is sent would pile up. */
        if (status->is_told || status == &tracker->own || !status->is_present)
            continue;
        tracker->handlers->send_unicast(tracker->context, status->peer, tracker->told);
        status->is_told = true;
    }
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
    bool should_open = node_status_is_lone(&tracker->own) && tracker->is_serving && !is_stopped &&
                       !verdict->member && (tracker->is_open || verdict->has_heard_all);
    if (should_open == tracker->is_open)
        return;
    tracker->is_open = should_open;
    tracker->handlers->set_open(tracker->context, should_open);
}

static void tell_roster(struct leader_tracker *tracker, const struct verdict *verdict,
                        bool is_stopped)
{
    size_t count = 0;
    LIST_FOR_EACH (link, &tracker->statuses)
        count++;
    struct roster *roster = memory_new(sizeof(*roster) + count * sizeof(*roster->entries));
    bool knows_all = tracker->is_serving && verdict->has_heard_all;
    *roster = (struct roster){.is_agreed = knows_all && verdict->is_agreed,
                              .may_found = knows_all && verdict->can_found && !is_stopped};
    uint64_t capacity = tracker->own.capacity;
    LIST_FOR_EACH (link, &tracker->statuses) {
        const struct node_status *status = node_status_of(link);
        if (status == &tracker->own || !status->is_present || status->copy.state == COPY_NONE ||
            tracker->is_cloned)
            continue;
        struct roster_entry *entry = &roster->entries[roster->count++];
        *entry = (struct roster_entry){.peer = status->peer, .copy = status->copy};
        memcpy(entry->name, status->name, sizeof(entry->name));
        if (status->capacity != 0 &&
            configuration_has_voter(&tracker->own.copy.configuration, status->copy.id))
            capacity = MIN(capacity, status->capacity);
    }
    tracker->handlers->on_roster(tracker->context, roster, capacity);
    free(roster);
}

/* The store that is being served. Until there is one, it takes another node's word, so that the
 * memory outlasts a rolling restart. */
static void remember(struct leader_tracker *tracker, const struct node_status *owner)
{
    struct store_identity *store = &tracker->own.remembered;
    if (owner && owner->epoch != 0)
        *store = owner->store;
    LIST_FOR_EACH (link, &tracker->statuses)
        if (store->id == 0)
            *store = node_status_of(link)->remembered;
}

static void watch_for_stray_copy(struct leader_tracker *tracker, const struct verdict *verdict)
{
    const struct copy_status *own = &tracker->own.copy;
    const struct node_status *other = verdict->owner ? verdict->owner : verdict->member;
    /* Until one of two groups serves, the other may be that of a founder that has died. */
    bool is_stray = verdict->member && !verdict->recovered && other->copy.group != own->group &&
                    (own->state == COPY_LONE || (own->group != 0 && verdict->owner) ||
                     node_status_is_lone(&tracker->own));
    if (is_stray && !tracker->is_stray)
        log_error(tracker->log,
                  "this node's store is not the replicated one that %s has, and is not used. Empty "
                  "the data-dir of whichever nodes have the wrong one",
                  quote(slice_of(other->name)).text);
    tracker->is_stray = is_stray;
}

/* Two with one id could each vote, and so make two leaders. */
static void watch_for_twin(struct leader_tracker *tracker, const struct node_status *twin)
{
    bool is_clone = twin && twin->copy.id == tracker->own.copy.id;
    if (is_clone && !tracker->is_cloned)
        log_error(tracker->log, "another node runs from a copy of this node's data-dir, so neither "
                                "takes part in the store. Remove one, and restart the other");
    else if (twin && !tracker->has_twin)
        log_error(tracker->log, "another queue node has this node's node-name. Remove one");
    tracker->has_twin = twin != NULL;
    tracker->is_cloned |= is_clone;
    if (tracker->is_cloned)
        tracker->own.copy.state = COPY_FAILED;
}

/* A copy that is not yet wanted by all cannot become a voter, so waiting would end a roll-out. With
 * no leader, one node must be ready all the same, for pub/sub. */
static bool is_ready(const struct leader_tracker *tracker, const struct verdict *verdict)
{
    const struct node_status *own = &tracker->own;
    bool has_leader = verdict->owner && verdict->owner->epoch != 0;
    bool has_failed = own->copy.state == COPY_FAILED;
    if (has_failed && has_leader)
        return false;
    if (own->is_ready || !tracker->is_serving)
        return own->is_ready;
    if (own->copy.state == COPY_NONE || (own->copy.has_caught_up && !has_failed))
        return true;
    if (!has_leader)
        return verdict->has_heard_all && !verdict->is_any_ready;
    return !configuration_find_name(&verdict->owner->copy.configuration, own->name) &&
           (!verdict->is_agreed || !names_has(own->queue_nodes, own->name));
}

static void tell_health(struct leader_tracker *tracker, const struct verdict *verdict)
{
    struct store_health health = {.is_wanted = tracker->own.queue_nodes[0],
                                  .is_available = tracker->route.state == ROUTE_READY,
                                  .is_ready = tracker->own.is_ready,
                                  .has_failed = tracker->own.copy.state == COPY_FAILED,
                                  .store_id = tracker->own.remembered.id};
    if (health.is_available && verdict->owner)
        memcpy(health.leader, verdict->owner->name, sizeof(health.leader));
    store_health_find_copies(&health, &tracker->statuses, &tracker->own, verdict);
    tracker->handlers->on_health(tracker->context, &health);
}

/* A queue node that has died unheard counts as present for a while, beside its successor. */
static bool may_be_restarting(const struct verdict *verdict)
{
    return verdict->claimants > 1 && !verdict->has_rival_stores && !verdict->dissenter &&
           verdict->owner;
}

static bool explain(struct leader_tracker *tracker, const struct verdict *verdict)
{
    struct route *route = &tracker->route;
    if (verdict_explain(verdict, &tracker->own, route->error, sizeof(route->error)))
        return true;
    if (tracker->failure[0])
        snprintf(route->error, sizeof(route->error), "ERR %s", tracker->failure);
    return tracker->failure[0];
}

static void update(struct leader_tracker *tracker)
{
    struct route *route = &tracker->route;
    struct verdict verdict = verdict_judge(&tracker->statuses, &tracker->own);
    bool is_stopped = explain(tracker, &verdict);
    bool is_refused = is_stopped && !may_be_restarting(&verdict);
    if (is_refused && route->state != ROUTE_REFUSED && tracker->own.queue_nodes[0])
        log_error(tracker->log, "refusing commands of the store: %s",
                  route->error + strlen("ERR "));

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
    watch_for_stray_copy(tracker, &verdict);
    watch_for_twin(tracker, verdict.twin);
    tracker->own.is_ready = is_ready(tracker, &verdict);
    if (tracker->own.copy.state != COPY_NONE)
        tell_roster(tracker, &verdict, is_stopped);
    tell_health(tracker, &verdict);
    tell_peers(tracker);
}

void tracker_init(struct leader_tracker *tracker, const struct tracker_options *options)
{
    *tracker = (struct leader_tracker){
        .handlers = options->handlers,
        .context = options->context,
        .log = options->log,
        .own = {.peer = PEER_SELF,
                .is_present = true,
                .is_known = true,
                .copy.state = options->is_replicated ? COPY_STARTING : COPY_NONE},
    };
    snprintf(tracker->own.name, sizeof(tracker->own.name), "%s", options->name);
    snprintf(tracker->own.queue_nodes, sizeof(tracker->own.queue_nodes), "%s",
             options->queue_nodes ? options->queue_nodes : "");
    list_init(&tracker->statuses);
    list_append(&tracker->statuses, &tracker->own.link);
}

void tracker_fini(struct leader_tracker *tracker)
{
    LIST_FOR_EACH (link, &tracker->statuses)
        if (node_status_of(link) != &tracker->own)
            free(node_status_of(link));
    blob_unref(tracker->told);
}

void tracker_set_serving(struct leader_tracker *tracker, bool is_serving)
{
    tracker->is_serving = is_serving;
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

void tracker_on_unicast(struct leader_tracker *tracker, uint64_t peer, struct blob *message)
{
    struct slice rest = message->bytes;
    struct message_head head;
    if (!message_next_head(&rest, &head))
        return;
    if (head.type == MESSAGE_STATUS) {
        node_status_decode(find_or_add_status(tracker, peer), head.epoch, rest);
        update(tracker);
    } else if (head.type == MESSAGE_OPEN || head.type == MESSAGE_REQUESTS) {
        tracker->handlers->to_server(tracker->context, peer, message);
    } else if (tracker->route.id != 0 && peer == tracker->route_peer) {
        tracker->handlers->to_session(tracker->context, head.worker, message);
    }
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

void tracker_on_replica(struct leader_tracker *tracker, const struct replica_status *status)
{
    tracker->own.epoch = status->epoch;
    tracker->own.store = status->store;
    tracker->own.capacity = status->capacity;
    memcpy(tracker->failure, status->failure, sizeof(tracker->failure));
    update(tracker);
}

void tracker_on_copy(struct leader_tracker *tracker, const struct copy_status *status)
{
    tracker->own.copy = *status;
    update(tracker);
}

bool tracker_can_hand_over(const struct leader_tracker *tracker)
{
    LIST_FOR_EACH (link, &tracker->statuses) {
        const struct node_status *status = node_status_of(link);
        if (status->is_present && status->copy.state == COPY_FOLLOWING && !status->copy.is_leaving)
            return tracker->own.copy.state == COPY_LEADING;
    }
    return false;
}

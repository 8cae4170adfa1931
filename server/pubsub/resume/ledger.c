#include "server/pubsub/resume/ledger.h"

#include "common/memory.h"

/* Tables are half empty, and a subscription may have a position to itself. */
#define SUBSCRIPTION_COST (sizeof(struct held_subscription) + 2 * sizeof(struct map_slot) + 32)
#define SESSION_COST (sizeof(struct held_session) + sizeof(struct held_identity) + 256)

static bool has_settled(const struct held_session *session, uint64_t made_at)
{
    return position_covers(session->safe.position, (struct stamp){session->source, made_at});
}

bool held_subscription_has_settled(const struct held_subscription *subscription)
{
    return has_settled(subscription->session, subscription->made_at);
}

static uint64_t start_offset(const struct held_subscription *subscription)
{
    const struct held_session *session = subscription->session;
    if (!held_subscription_has_settled(subscription))
        return subscription->from.offset;
    return MAX(session->safe.offset, subscription->from.position ? subscription->from.offset : 0);
}

static uint64_t find_need(const struct kept_topic *topic)
{
    uint64_t offset = UINT64_MAX;
    LIST_FOR_EACH (link, &topic->subscriptions)
        offset =
            MIN(offset, start_offset(CONTAINER_OF(link, struct held_subscription, topic_link)));
    return offset;
}

void ledger_init(struct ledger *ledger, const struct resume_options *options,
                 const struct sources *sources)
{
    *ledger = (struct ledger){
        .options = options,
        .sources = sources,
        .backlog = {.options = options, .sources = sources, .find_need = find_need}};
    backlog_init(&ledger->backlog);
    list_init(&ledger->by_silence);
}

void ledger_fini(struct ledger *ledger)
{
    LIST_FOR_EACH (link, &ledger->by_silence)
        ledger_remove_session(ledger, held_session_of(link));
    backlog_fini(&ledger->backlog);
}

size_t ledger_cost(struct topic_id topic)
{
    return SUBSCRIPTION_COST + backlog_topic_cost(topic);
}

bool ledger_has_room(const struct ledger *ledger, size_t size)
{
    return budget_has_room_for_names(ledger->options->budget, size, 0);
}

static void count(const struct ledger *ledger, enum stat_id stat, int change, size_t cost)
{
    stats_add(ledger->options->stats, stat, (uint64_t)change);
    stats_add(ledger->options->stats, STAT_NAME_MEMORY, (uint64_t)change * cost);
}

struct held_identity *ledger_find_identity(const struct ledger *ledger, struct slice name)
{
    const struct map *map = &ledger->identities;
    uint64_t hash = hash_bytes(ledger->options->key, name);
    for (struct map_slot *slot = map_first(map, hash); slot; slot = map_next(map, slot))
        if (slice_equal(held_identity_name(slot->value.pointer), name))
            return slot->value.pointer;
    return NULL;
}

struct held_session *ledger_find_session(const struct ledger *ledger, uint64_t id)
{
    const struct map *map = &ledger->sessions;
    for (struct map_slot *slot = map_first(map, hash_number(id)); slot; slot = map_next(map, slot))
        if (((struct held_session *)slot->value.pointer)->id == id)
            return slot->value.pointer;
    return NULL;
}

struct held_subscription *ledger_find(const struct ledger *ledger,
                                      const struct held_identity *identity, struct topic_id topic)
{
    const struct map *map = &identity->subscriptions;
    uint64_t hash = backlog_hash(&ledger->backlog, topic);
    for (struct map_slot *slot = map_first(map, hash); slot; slot = map_next(map, slot))
        if (kept_topic_is(((struct held_subscription *)slot->value.pointer)->topic, topic))
            return slot->value.pointer;
    return NULL;
}

static struct held_identity *find_or_add_identity(struct ledger *ledger, struct slice name)
{
    struct held_identity *identity = ledger_find_identity(ledger, name);
    if (identity)
        return identity;
    identity = memory_new_zeroed(1, sizeof(*identity) + name.size);
    identity->hash = hash_bytes(ledger->options->key, name);
    identity->name_size = name.size;
    slice_copy(identity->name, name);
    list_init(&identity->sessions);
    map_add(&ledger->identities, identity->hash, (union map_value){.pointer = identity});
    return identity;
}

struct held_session *ledger_add_session(struct ledger *ledger, uint64_t id, struct slice identity)
{
    if (!ledger_has_room(ledger, SESSION_COST + identity.size))
        return NULL;
    struct held_session *session = NEW(struct held_session);
    session->id = id;
    session->identity = find_or_add_identity(ledger, identity);
    session->unsettled_offset = UINT64_MAX;
    list_init(&session->subscriptions);
    list_append(&session->identity->sessions, &session->identity_link);
    list_append(&ledger->by_silence, &session->link);
    map_add(&ledger->sessions, hash_number(id), (union map_value){.pointer = session});
    count(ledger, STAT_RESUME_SUBSCRIBERS, 1, SESSION_COST + identity.size);
    return session;
}

struct held_subscription *ledger_add(struct ledger *ledger, struct held_identity *identity,
                                     struct topic_id topic)
{
    if (!ledger_has_room(ledger, ledger_cost(topic)))
        return NULL;
    uint64_t hash = backlog_hash(&ledger->backlog, topic);
    struct held_subscription *subscription = NEW(struct held_subscription);
    subscription->made_at = HELD_TENTATIVE;
    subscription->topic = backlog_find_or_add(&ledger->backlog, topic, hash);
    subscription->topic->subscription_count++;
    list_append(&subscription->topic->subscriptions, &subscription->topic_link);
    list_init(&subscription->session_link);
    map_add(&identity->subscriptions, hash, (union map_value){.pointer = subscription});
    count(ledger, STAT_RESUME_SUBSCRIPTIONS, 1, SUBSCRIPTION_COST);
    return subscription;
}

static void unassign(struct held_subscription *subscription)
{
    if (subscription->session)
        subscription->session->subscription_count--;
    list_remove(&subscription->session_link);
    position_unref(subscription->from.position);
}

void ledger_assign(struct ledger *ledger, struct held_subscription *subscription,
                   struct held_session *session, struct mark from, uint64_t made_at, bool is_recent)
{
    unassign(subscription);
    subscription->session = session;
    subscription->from = from;
    subscription->made_at = made_at;
    list_append(&session->subscriptions, &subscription->session_link);
    session->subscription_count++;

    /* Or a session that subscribes all the time would never let go of anything. */
    if (!session->safe.position || !is_recent) {
        session->unsettled_offset = MIN(session->unsettled_offset, from.offset);
        if (made_at != HELD_TENTATIVE)
            session->settles_at = MAX(session->settles_at, made_at);
    }
    ledger->backlog.needed_from = MIN(ledger->backlog.needed_from, held_session_need(session));
}

void ledger_remove(struct ledger *ledger, struct held_subscription *subscription)
{
    struct kept_topic *topic = subscription->topic;
    map_remove_pointer(&subscription->session->identity->subscriptions, topic->hash, subscription);
    unassign(subscription);
    list_remove(&subscription->topic_link);
    if (--topic->subscription_count == 0)
        backlog_remove(&ledger->backlog, topic);
    count(ledger, STAT_RESUME_SUBSCRIPTIONS, -1, SUBSCRIPTION_COST);
    free(subscription);
}

void ledger_remove_session(struct ledger *ledger, struct held_session *session)
{
    struct held_identity *identity = session->identity;
    LIST_FOR_EACH (link, &session->subscriptions)
        ledger_remove(ledger, held_subscription_of(link));
    map_remove_pointer(&ledger->sessions, hash_number(session->id), session);
    list_remove(&session->link);
    list_remove(&session->identity_link);
    position_unref(session->looked_up.position);
    position_unref(session->safe.position);
    free(session);
    count(ledger, STAT_RESUME_SUBSCRIBERS, -1, SESSION_COST + identity->name_size);
    if (list_is_empty(&identity->sessions)) {
        map_remove_pointer(&ledger->identities, identity->hash, identity);
        free(identity);
    }
}

void ledger_remove_if_spent(struct ledger *ledger, struct held_session *session)
{
    if (session->has_ended && session->subscription_count == 0)
        ledger_remove_session(ledger, session);
}

void ledger_hear(struct ledger *ledger, struct held_session *session, uint64_t now_us)
{
    session->heard_us = now_us;
    session->is_gone = false;
    list_remove(&session->link);
    list_append(&ledger->by_silence, &session->link);
}

void ledger_set_safe(struct held_session *session, struct mark safe)
{
    position_set(&session->safe.position, position_ref(safe.position));
    session->safe.offset = MAX(session->safe.offset, safe.offset);
    if (has_settled(session, session->settles_at))
        session->unsettled_offset = UINT64_MAX;
}

struct mark ledger_start(const struct ledger *ledger, const struct held_subscription *subscription,
                         uint64_t now_us)
{
    struct position *from = subscription->from.position;
    struct position *safe = subscription->session->safe.position;
    struct mark start = {.offset = start_offset(subscription)};
    if (!held_subscription_has_settled(subscription))
        start.position = position_ref(from);
    else if (sources_agree_covered(ledger->sources, safe, from, now_us))
        start.position = position_ref(safe);
    else
        start.position = position_max(safe, from);
    return start;
}

void ledger_refresh(const struct ledger *ledger, struct held_subscription *subscription,
                    uint64_t now_us)
{
    struct mark start = ledger_start(ledger, subscription, now_us);
    position_set(&subscription->from.position, start.position);
    subscription->from.offset = start.offset;
}

void held_identity_ask_displaced(struct held_identity *identity)
{
    LIST_FOR_EACH (link, &identity->sessions) {
        struct held_session *session = CONTAINER_OF(link, struct held_session, identity_link);
        session->is_asked |= session->is_displaced;
        session->is_displaced = false;
    }
}

uint64_t held_session_need(const struct held_session *session)
{
    if (session->subscription_count == 0)
        return UINT64_MAX;
    return MIN(session->unsettled_offset,
               session->safe.position ? session->safe.offset : UINT64_MAX);
}

#include "server/pubsub/pubsub.h"

#include "common/glob.h"
#include "common/memory.h"
#include "server/pubsub/resume/ledger.h"

#define STEPS_PER_NAME 256
/* Below this no single client is to blame for slow matching. */
#define COSTLY_PATTERNS_SIZE (64 * KIB)
/* The index sees through stars and text, but not through classes. */
#define CLASS_COST_FACTOR 16

static size_t weigh_patterns(const struct client *client)
{
    const struct topic_list *patterns = pubsub_topics(client, TOPIC_PATTERN);
    size_t weight = 0;
    for (uint32_t i = 0; i < patterns->count; i++) {
        struct slice name = topic_name(*topic_list_at(patterns, i));
        bool has_class = memchr(name.data, '[', name.size) || memchr(name.data, '?', name.size);
        weight += name.size * (has_class ? CLASS_COST_FACTOR : 1);
    }
    return weight;
}

static bool close_costliest(struct fanout *fanout)
{
    struct client *costliest = NULL;
    size_t most = COSTLY_PATTERNS_SIZE - 1;
    LIST_FOR_EACH (link, &CONTAINER_OF(fanout, struct pubsub, fanout)->clients->net.connections) {
        size_t weight = weigh_patterns(client_of(link));
        if (weight > most) {
            most = weight;
            costliest = client_of(link);
        }
    }
    if (!costliest)
        return false;
    client_log_cut(costliest, STAT_CUT_PATTERNS, "its patterns take too long to match");
    client_finish(costliest);
    return true;
}

static void publish(void *pubsub, struct slice *records, const struct batch_run *run)
{
    fanout_publish(&((struct pubsub *)pubsub)->fanout, records, run);
}

static uint32_t count(void *owner, const struct record *record, const struct batch_run *run UNUSED)
{
    struct pubsub *pubsub = owner;
    const struct topic *topic = record->kind < TOPIC_KINDS
                                    ? registry_find(&pubsub->registry, record->kind, record->name)
                                    : NULL;
    return topic ? topic->count : 0;
}

struct listing {
    const struct record *record;
    struct batch_result *result;
};

static bool list_topic(void *context, struct slice name)
{
    const struct listing *listing = context;
    struct batch_result *result = listing->result;
    batch_result_allow_steps(result, STEPS_PER_NAME);
    if (listing->record->function == PUBSUB_LIST ||
        glob_match_counting(listing->record->name, name, &result->glob_steps))
        batch_result_push_name(result, name);
    if (result->glob_steps > BATCH_RESULT_MAX_GLOB_STEPS)
        result->failure = LISTING_PATTERN_TOO_COSTLY;
    return !result->failure;
}

static uint32_t list(void *owner, const struct record *record, const struct batch_run *run)
{
    struct registry *registry = &((struct pubsub *)owner)->registry;
    if (record->kind >= TOPIC_KINDS || !batch_result_may_list(run->result))
        return 0;
    run->result->searched += registry->counts[record->kind];
    registry_visit(registry, record->kind, list_topic, &(struct listing){record, run->result});
    return 0;
}

static uint32_t cut_subscribers(void *owner, const struct record *record UNUSED,
                                const struct batch_run *run)
{
    struct pubsub *pubsub = owner;
    if (pubsub->resumables.resume)
        resume_on_loss(pubsub->resumables.resume);
    LIST_FOR_EACH (link, &pubsub->clients->net.connections) {
        struct client *client = client_of(link);
        if (pubsub_subscription_count(client) > 0 && client->subscriber->since_us <= run->made_us) {
            client_log_cut(client, STAT_CUT_LOSS,
                           "messages for it may have been lost between nodes");
            client_finish(client);
        }
    }
    return 0;
}

static const struct function pubsub_functions[] = {
    {PUBSUB_PUBLISH, FUNCTION_TIMED | FUNCTION_BY_NAME, .run_many = publish},
    {PUBSUB_COUNT, FUNCTION_BY_NAME, .run = count},
    {PUBSUB_LIST, FUNCTION_LISTS, .run = list},
    {PUBSUB_LIST_MATCHES, FUNCTION_LISTS, .run = list},
    {PUBSUB_CUT_SUBSCRIBERS, FUNCTION_NODE_ONLY, .run = cut_subscribers},
};

void pubsub_init(struct pubsub *pubsub, struct client_set *clients, const struct hash_key *key,
                 struct registry_summary summary, struct function_table *functions)
{
    pubsub->clients = clients;
    registry_init(&pubsub->registry, key, clients->net.stats, summary);
    pubsub->fanout = (struct fanout){.registry = &pubsub->registry,
                                     .function = PUBSUB_PUBLISH,
                                     .on_slow_patterns = close_costliest};
    traffic_init(&pubsub->traffic, key);
    function_table_add(functions, pubsub_functions, COUNT_OF(pubsub_functions), pubsub);
}

void pubsub_fini(struct pubsub *pubsub)
{
    resumables_fini(&pubsub->resumables);
    traffic_fini(&pubsub->traffic);
    fanout_fini(&pubsub->fanout);
    registry_fini(&pubsub->registry);
}

static void note_memory(struct client *client)
{
    client->subscription_memory = sizeof(struct subscriber) + client->subscriber->memory;
}

size_t pubsub_cost(const struct client *client, enum topic_kind kind, struct slice name)
{
    return registry_cost(kind, name) +
           (client->resumable ? ledger_cost((struct topic_id){kind, name}) : 0);
}

void pubsub_subscribe(struct pubsub *pubsub, struct client *client, enum topic_kind kind,
                      struct slice name)
{
    if (!client->subscriber) {
        client->subscriber = NEW(struct subscriber);
        client->subscriber->client = client;
    }
    struct subscription *added = registry_subscribe(&pubsub->registry, client->subscriber, kind,
                                                    name, pubsub->clients->net.loop->now_us);
    if (added && client->resumable)
        resumable_subscribe(client, (struct topic_id){kind, name}, added);
    note_memory(client);
}

void pubsub_unsubscribe(struct pubsub *pubsub, struct client *client, enum topic_kind kind,
                        struct slice name)
{
    if (client->resumable)
        resumable_unsubscribe(client, (struct topic_id){kind, name});
    if (!client->subscriber)
        return;
    registry_unsubscribe(&pubsub->registry, client->subscriber, kind, name);
    note_memory(client);
}

void pubsub_leave(struct pubsub *pubsub, struct client *client)
{
    if (client->resumable)
        resumable_leave(client);
    if (!client->subscriber)
        return;
    registry_unsubscribe_all(&pubsub->registry, client->subscriber);
    free(client->subscriber);
    client->subscriber = NULL;
    client->subscription_memory = 0;
    client_count_memory(client);
}

void pubsub_quit(struct pubsub *pubsub, struct client *client)
{
    if (client->resumable)
        resumable_quit(client);
    pubsub_leave(pubsub, client);
}

const struct topic_list *pubsub_topics(const struct client *client, enum topic_kind kind)
{
    static const struct topic_list none;
    return client->subscriber ? &client->subscriber->topics[kind] : &none;
}

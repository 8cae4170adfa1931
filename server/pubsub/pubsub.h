/* One worker's pub/sub: its clients' subscriptions, and the functions that other workers and
 * members call on them. */
#pragma once

#include "server/pubsub/resumable.h"
#include "server/pubsub/traffic.h"

/* A record's kind is an enum topic_kind. */
enum pubsub_function {
    PUBSUB_PUBLISH = FUNCTIONS_OF_PUBSUB, /* counts the deliveries of `body` to channel `name` */
    PUBSUB_COUNT,                         /* counts the subscribers of topic `name` */
    PUBSUB_LIST,                          /* names every topic */
    PUBSUB_LIST_MATCHES,                  /* names the topics that match the pattern `name` */
    PUBSUB_CUT_SUBSCRIBERS,               /* closes those as old as the batch or older */
};

struct pubsub {
    struct client_set *clients;
    struct registry registry;
    struct fanout fanout;
    struct resumables resumables;
    struct traffic traffic;
};

/* Adds its functions to `functions`. See registry_init() for the rest. Resuming stays off until
 * resumables_init(). */
void pubsub_init(struct pubsub *pubsub, struct client_set *clients, const struct hash_key *key,
                 struct registry_summary summary, struct function_table *functions);
void pubsub_fini(struct pubsub *pubsub);

/* About the memory that a subscription of this client takes on its node. */
size_t pubsub_cost(const struct client *client, enum topic_kind kind, struct slice name);

/* Both do nothing if it is so already. The caller counts the client's memory afterwards. */
void pubsub_subscribe(struct pubsub *pubsub, struct client *client, enum topic_kind kind,
                      struct slice name);
void pubsub_unsubscribe(struct pubsub *pubsub, struct client *client, enum topic_kind kind,
                        struct slice name);

/* Both end all of its subscriptions, and free what it has for being a subscriber. After the second,
 * which is for the running command, there is nothing to resume. */
void pubsub_leave(struct pubsub *pubsub, struct client *client);
void pubsub_quit(struct pubsub *pubsub, struct client *client);

/* Valid until it leaves or quits. */
const struct topic_list *pubsub_topics(const struct client *client, enum topic_kind kind);

static inline size_t pubsub_subscription_count(const struct client *client)
{
    return client->subscriber ? subscriber_count(client->subscriber) : 0;
}

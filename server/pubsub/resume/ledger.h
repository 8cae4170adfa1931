/* The resumable subscriptions of the whole cluster, as one node has recorded them, and from where
 * each would resume.
 *
 * An identity is a user and a client name. A session is one connection under it. A subscription
 * belongs to the identity, and to whichever of its sessions made it last. */
#pragma once

#include "server/pubsub/resume/backlog.h"
#include "server/pubsub/resume/sources.h"

struct held_identity {
    struct map subscriptions;
    struct list sessions;
    uint64_t hash;
    bool has_subscribed; /* and not just looked topics up */
    size_t name_size;
    char name[];
};

struct held_session {
    uint64_t id;
    uint64_t source;
    struct held_identity *identity;
    struct list identity_link;
    struct list link; /* the ledger's, by `heard_us` */
    uint64_t opened_us;
    uint64_t changed_at;    /* the sequence of its last batch that subscribed, */
    uint64_t subscribed_at; /* and of the last that had news */
    uint64_t heard_us;
    bool is_local; /* on this node */
    bool has_ended;
    enum resume_ending ending;
    bool is_partial;   /* it may have subscriptions that we have not been told of */
    bool is_asked;     /* to announce itself all the same */
    bool is_displaced; /* another session has a subscription that it has made too */
    bool is_gone;      /* it is absent, so even an older session may take its subscriptions */

    struct list subscriptions;
    size_t subscription_count;
    struct mark looked_up; /* where this node was at its last look-up */
    struct mark safe;
    /* What its subscriptions that have not settled need, until `safe` covers `settles_at`. */
    uint64_t unsettled_offset;
    uint64_t settles_at;
};

#define HELD_TENTATIVE UINT64_MAX

/* It resumes from `from` until it has settled, which is when its session's safe position covers the
 * batch that made it. The subscriber has then read its backlog. */
struct held_subscription {
    struct kept_topic *topic;
    struct held_session *session;
    struct mark from; /* without a position if this node does not know it */
    uint64_t made_at; /* that batch's sequence; HELD_TENTATIVE if it has only been looked up */
    struct list topic_link;
    struct list session_link;
};

struct ledger {
    const struct resume_options *options;
    const struct sources *sources;
    struct backlog backlog;
    struct map identities;
    struct map sessions;
    struct list by_silence; /* sessions, longest silent first */
};

void ledger_init(struct ledger *ledger, const struct resume_options *options,
                 const struct sources *sources);
void ledger_fini(struct ledger *ledger);

/* About what a subscription takes on every node, if nobody else has its topic. */
size_t ledger_cost(struct topic_id topic);

/* Each is NULL if there is none. */
struct held_identity *ledger_find_identity(const struct ledger *ledger, struct slice name);
struct held_session *ledger_find_session(const struct ledger *ledger, uint64_t id);
struct held_subscription *ledger_find(const struct ledger *ledger,
                                      const struct held_identity *identity, struct topic_id topic);

bool ledger_has_room(const struct ledger *ledger, size_t size);

/* These two return NULL if there is no room within max-client-memory. Assign a new subscription. */
struct held_session *ledger_add_session(struct ledger *ledger, uint64_t id, struct slice identity);
struct held_subscription *ledger_add(struct ledger *ledger, struct held_identity *identity,
                                     struct topic_id topic);

/* Makes it the session's, by the batch `made_at`. Takes over the reference in `from`, which
 * `is_recent` says to be after all of the session's positions so far. */
void ledger_assign(struct ledger *ledger, struct held_subscription *subscription,
                   struct held_session *session, struct mark from, uint64_t made_at,
                   bool is_recent);

void ledger_remove(struct ledger *ledger, struct held_subscription *subscription);

/* With its subscriptions, and with its identity if that has no other session. */
void ledger_remove_session(struct ledger *ledger, struct held_session *session);

/* Likewise, if it has ended and has none left. */
void ledger_remove_if_spent(struct ledger *ledger, struct held_session *session);

void ledger_hear(struct ledger *ledger, struct held_session *session, uint64_t now_us);

/* Takes a reference to the position. */
void ledger_set_safe(struct held_session *session, struct mark safe);

/* Where it would resume. The caller holds a reference to the position, if there is one. */
struct mark ledger_start(const struct ledger *ledger, const struct held_subscription *subscription,
                         uint64_t now_us);

/* Moves its `from` up to that. */
void ledger_refresh(const struct ledger *ledger, struct held_subscription *subscription,
                    uint64_t now_us);

/* Has its sessions that were displaced announce themselves. */
void held_identity_ask_displaced(struct held_identity *identity);

bool held_subscription_has_settled(const struct held_subscription *subscription);

/* The offset from which the session needs messages, or UINT64_MAX. */
uint64_t held_session_need(const struct held_session *session);

/* Whether there is one, and it has not only been looked up. */
static inline bool held_subscription_is_made(const struct held_subscription *subscription)
{
    return subscription && subscription->made_at != HELD_TENTATIVE;
}

static inline struct slice held_identity_name(const struct held_identity *identity)
{
    return (struct slice){identity->name, identity->name_size};
}

static inline struct held_session *held_session_of(struct list *link)
{
    return CONTAINER_OF(link, struct held_session, link);
}

static inline struct held_subscription *held_subscription_of(struct list *session_link)
{
    return CONTAINER_OF(session_link, struct held_subscription, session_link);
}

/* Of its identity and its topic. */
static inline uint64_t held_subscription_hash(const struct held_subscription *subscription)
{
    return subscription->session->identity->hash + subscription->topic->hash;
}

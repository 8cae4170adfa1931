/* Where one worker's clients become users. A client that is none yet is a stranger: it has until
 * auth-timeout to sign in, and can make us hold very little. */
#pragma once

#include "server/access/checker.h"
#include "server/pubsub/topic.h"
#include "server/resp/parser.h"

struct client;
struct worker;

struct gate {
    struct checker checker;
    struct list strangers; /* oldest first */
    uv_timer_t timer;
};

/* A client's part. */
struct identity {
    struct user *user;       /* NULL for a stranger */
    struct attempt *attempt; /* while the running command waits for a verdict */
    bool has_guessed_wrong;
    struct list stranger_link;
    uint64_t deadline_ms;
};

extern const struct resp_limits gate_stranger_limits;

void gate_init(struct gate *gate, uv_loop_t *loop);

/* No client may be left. The memory is in use until the loop has ended. */
void gate_close(struct gate *gate);

/* When a client connects, and just before it is freed. */
void gate_enter(struct client *client);
void gate_leave(struct client *client);

/* Returns 0, -EACCES for a wrong name or password, or -EPERM if the user may not have the client's
 * subscriptions; a failure leaves the client who it was. Returns -EINPROGRESS if there is no
 * verdict yet: the client is resumed when it is worth calling again, with the same arguments. */
int gate_sign_in(struct client *client, struct slice name, struct slice password);

/* Makes it the anonymous user if there is one, and otherwise a stranger. */
void gate_sign_out(struct client *client);

/* Disconnects a stranger that lets its replies pile up. */
void gate_limit_stranger(struct client *client);

/* Returns a reference to the client's user as the node has it now, or NULL if that is gone or has
 * another password. Not for a stranger. */
struct user *gate_current_user(const struct client *client);

/* Moves the worker's clients over to the node's new users. Disconnects those whose user is gone,
 * has another password, or may no longer have what they are listening to. */
void gate_review_clients(struct worker *worker);

/* user_may(), or for a pattern user_may_match(). */
bool gate_allows(const struct user *user, enum right right, enum topic_kind kind,
                 struct slice name);

#include "server/access/gate.h"

#include <errno.h>

#include "common/quote.h"
#include "server/commands/transaction.h"
#include "server/node.h"

#define MAX_STRANGER_BACKLOG (16 * KIB)

const struct resp_limits gate_stranger_limits = {.max_arguments = 10,
                                                 .max_argument_size = 16 * KIB,
                                                 .max_request_size = 16 * KIB,
                                                 .is_unauthenticated = true};

static void on_verdict(void *client)
{
    connection_resume(&((struct client *)client)->connection);
}

void gate_init(struct gate *gate, uv_loop_t *loop)
{
    checker_init(&gate->checker, loop, on_verdict);
    list_init(&gate->strangers);
    uv_timer_init(loop, &gate->timer);
}

void gate_close(struct gate *gate)
{
    checker_close(&gate->checker);
    uv_close((uv_handle_t *)&gate->timer, NULL);
}

static void dismiss(struct client *client, const char *reason)
{
    if (!client_is_live(client))
        return;
    client_note_cut(client, STAT_CUT_AUTH, reason);
    client_finish(client);
}

static void on_deadline(uv_timer_t *timer)
{
    uint64_t now_ms = uv_now(timer->loop);
    LIST_FOR_EACH (link, &CONTAINER_OF(timer, struct gate, timer)->strangers) {
        struct client *client = CONTAINER_OF(link, struct client, identity.stranger_link);
        if (client->identity.deadline_ms > now_ms) {
            uv_timer_start(timer, on_deadline, client->identity.deadline_ms - now_ms, 0);
            return;
        }
        list_remove(link);
        dismiss(client, "it did not sign in within auth-timeout");
    }
}

/* Takes over the reference. */
static void become(struct client *client, struct user *user)
{
    user_unref(client->identity.user);
    client->identity.user = user;
    list_remove(&client->identity.stranger_link);
}

void gate_sign_out(struct client *client)
{
    struct gate *gate = &client->worker->gate;
    struct node *node = client->worker->node;
    struct identity *identity = &client->identity;
    /* Or RESET would put off a stranger's deadline. */
    if (list_is_linked(&identity->stranger_link))
        return;
    become(client, access_anonymous(node->access));
    if (identity->user)
        return;

    uint64_t timeout_ms = node->settings->auth_timeout_us / MILLISECOND_US;
    if (list_is_empty(&gate->strangers))
        uv_timer_start(&gate->timer, on_deadline, timeout_ms, 0);
    identity->deadline_ms = uv_now(gate->timer.loop) + timeout_ms;
    list_append(&gate->strangers, &identity->stranger_link);
}

void gate_enter(struct client *client)
{
    list_init(&client->identity.stranger_link);
    gate_sign_out(client);
}

static void end_attempt(struct client *client)
{
    checker_end(&client->worker->gate.checker, client->identity.attempt);
    client->identity.attempt = NULL;
}

void gate_leave(struct client *client)
{
    end_attempt(client);
    become(client, NULL);
}

void gate_limit_stranger(struct client *client)
{
    if (client->connection.outbox.size > MAX_STRANGER_BACKLOG)
        dismiss(client, "it sent too many commands without signing in");
}

bool gate_allows(const struct user *user, enum right right, enum topic_kind kind, struct slice name)
{
    return kind == TOPIC_PATTERN ? user_may_match(user, right, name) : user_may(user, right, name);
}

static bool may_keep_subscriptions(const struct client *client, const struct user *user)
{
    if (!client->identity.user || user_covers(user, client->identity.user, RIGHT_SUBSCRIBE))
        return true;
    for (enum topic_kind kind = 0; kind < TOPIC_KINDS; kind++) {
        const struct topic_list *topics = &client->subscriber.topics[kind];
        for (uint32_t i = 0; i < topics->count; i++)
            if (!gate_allows(user, RIGHT_SUBSCRIBE, kind, topic_name(*topic_list_at(topics, i))))
                return false;
    }
    return true;
}

static struct attempt *start_attempt(struct client *client, struct slice name,
                                     struct slice password)
{
    struct worker *worker = client->worker;
    struct user *user = access_find(worker->node->access, name);
    struct guesser guesser = {connection_remote(&client->connection), user};
    bool is_suspect = client->identity.has_guessed_wrong ||
                      access_suspects(worker->node->access, &guesser, worker->net.now_us);
    return checker_start(&worker->gate.checker, client, user, password, is_suspect);
}

/* An unknown name is not logged, as it may be a password in the wrong place. */
static void note_wrong_guess(struct client *client, const struct user *user)
{
    struct worker *worker = client->worker;
    struct guesser guesser = {connection_remote(&client->connection), user};
    access_note_guess(worker->node->access, &guesser, worker->net.now_us);
    stats_add(worker->stats, STAT_REFUSED_AUTH, 1);
    log_warning(worker->node->log, "a client at %s gave a wrong password for %s",
                address_format(&guesser.address).text,
                user ? quote(slice_of(user->name)).text : "an unknown user");
}

int gate_sign_in(struct client *client, struct slice name, struct slice password)
{
    struct identity *identity = &client->identity;
    if (!identity->attempt)
        identity->attempt = start_attempt(client, name, password);
    const struct attempt *attempt = identity->attempt;
    if (!attempt->is_done)
        return -EINPROGRESS;

    int result = -EACCES;
    identity->has_guessed_wrong = !attempt->is_right;
    if (attempt->is_right)
        result = may_keep_subscriptions(client, attempt->user) ? 0 : -EPERM;
    else
        note_wrong_guess(client, attempt->user);
    if (result == 0)
        become(client, user_ref(attempt->user));
    end_attempt(client);
    return result;
}

struct user *gate_current_user(const struct client *client)
{
    const struct user *old = client->identity.user;
    struct user *user = access_find(client->worker->node->access, slice_of(old->name));
    if (user && (user == old || password_equal(&user->password, &old->password)))
        return user;
    user_unref(user);
    return NULL;
}

/* Returns why the client cannot go on as `user`, or NULL. */
static const char *find_objection(const struct client *client, const struct user *user)
{
    if (!user)
        return "its user was removed, or has a new password";
    if (!may_keep_subscriptions(client, user))
        return "its user may no longer have its subscriptions";
    if (!orders_may_wait(client, user))
        return "its user may no longer use a list that it waits on";
    return NULL;
}

static void review(struct client *client)
{
    const struct user *old = client->identity.user;
    struct user *user = gate_current_user(client);
    const char *objection = find_objection(client, user);
    if (objection) {
        user_unref(user);
        dismiss(client, objection);
        return;
    }
    /* What it has queued was checked against the old rights. */
    for (enum right right = 0; right < RIGHT_COUNT && client->transaction; right++)
        if (!user_covers(user, old, right))
            transaction_spoil(client);
    become(client, user);
}

void gate_review_clients(struct worker *worker)
{
    LIST_FOR_EACH (link, &worker->net.connections) {
        struct client *client = client_of(link);
        /* Its command comes again, and starts over with the new users. */
        if (client->identity.attempt) {
            end_attempt(client);
            on_verdict(client);
        }
        if (client->identity.user)
            review(client);
    }
}

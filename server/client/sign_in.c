#include "server/client/sign_in.h"

#include <errno.h>

#include "common/memory.h"
#include "common/quote.h"

#define MAX_UNAUTHENTICATED_BACKLOG (16 * KIB)

const struct resp_limits sign_in_limits = {.max_arguments = 10,
                                           .max_argument_size = 16 * KIB,
                                           .max_request_size = 16 * KIB,
                                           .is_unauthenticated = true};

struct sign_in {
    struct attempt *attempt;
    struct buffer name;
    sign_in_callback *on_done;
    void *context;
};

static struct guesser guesser_of(const struct client *client, const struct user *user)
{
    return (struct guesser){connection_remote(&client->connection), user};
}

/* An unknown name is not logged, as it may be a password in the wrong place. */
static void note_wrong_guess(struct client *client, const struct user *user)
{
    struct client_set *set = client->set;
    struct guesser guesser = guesser_of(client, user);
    access_note_guess(set->access, &guesser, set->net.loop->now_us);
    client_count(client, STAT_REFUSED_AUTH, 1);
    log_warning(set->log, "a client at %s gave a wrong password for %s",
                address_format(&guesser.address).text,
                user ? quote(slice_of(user->name)).text : "an unknown user");
}

static void end(struct client *client, int result)
{
    struct verifier *verifier = &client->set->verifier;
    struct sign_in *sign_in = client->identity.sign_in;
    client->identity.sign_in = NULL;
    sign_in->on_done(sign_in->context, result, sign_in->attempt->user);
    verifier_end(verifier, sign_in->attempt);
    buffer_fini(&sign_in->name);
    free(sign_in);
}

static void on_verdict(void *owner)
{
    struct client *client = owner;
    const struct attempt *attempt = client->identity.sign_in->attempt;
    client->identity.has_guessed_wrong = !attempt->is_right;
    if (!attempt->is_right)
        note_wrong_guess(client, attempt->user);
    end(client, attempt->is_right ? 0 : -EACCES);
}

static void verify(struct client *client, struct slice password)
{
    struct client_set *set = client->set;
    struct sign_in *sign_in = client->identity.sign_in;
    struct user *user = access_find(set->access, buffer_slice(&sign_in->name));
    struct guesser guesser = guesser_of(client, user);
    bool is_suspect = client->identity.has_guessed_wrong ||
                      access_suspects(set->access, &guesser, set->net.loop->now_us);
    struct attempt *earlier = sign_in->attempt;
    sign_in->attempt = verifier_start(&set->verifier, client, user, password, is_suspect);
    verifier_end(&set->verifier, earlier);
    if (sign_in->attempt->is_done)
        on_verdict(client);
}

void sign_in_start(struct client *client, struct slice name, struct slice password,
                   sign_in_callback *on_done, void *context)
{
    struct sign_in *sign_in = client->identity.sign_in = NEW(struct sign_in);
    sign_in->on_done = on_done;
    sign_in->context = context;
    /* No user's name is that long, so this one stays as wrong as it was. */
    name.size = MIN(name.size, sign_in_limits.max_argument_size);
    buffer_append(&sign_in->name, name);
    verify(client, password);
}

void sign_in_restart(struct client *client)
{
    if (client->identity.sign_in)
        verify(client, buffer_slice(&client->identity.sign_in->attempt->password));
}

void sign_in_cancel(struct client *client)
{
    if (client->identity.sign_in)
        end(client, -ECANCELED);
}

void sign_in_dismiss(struct client *client, const char *reason)
{
    if (client_is_live(client)) {
        client_log_cut(client, STAT_CUT_AUTH, reason);
        client_finish(client);
    }
    sign_in_cancel(client);
}

static void on_deadline(uv_timer_t *timer)
{
    uint64_t now_ms = uv_now(timer->loop);
    LIST_FOR_EACH (link, &CONTAINER_OF(timer, struct client_set, auth_timer)->unauthenticated) {
        struct client *client = CONTAINER_OF(link, struct client, identity.link);
        if (client->identity.deadline_ms > now_ms) {
            uv_timer_start(timer, on_deadline, client->identity.deadline_ms - now_ms, 0);
            return;
        }
        list_remove(link);
        sign_in_dismiss(client, "it did not sign in within auth-timeout");
    }
}

void sign_in_set_timeout(struct client_set *set, uint64_t timeout_us)
{
    uint64_t added_ms = timeout_us / MILLISECOND_US - set->net.auth_timeout_us / MILLISECOND_US;
    set->net.auth_timeout_us = timeout_us;
    LIST_FOR_EACH (link, &set->unauthenticated)
        CONTAINER_OF(link, struct client, identity.link)->identity.deadline_ms += added_ms;
    uv_timer_start(&set->auth_timer, on_deadline, 0, 0);
}

void sign_in_set_user(struct client *client, struct user *user)
{
    user_unref(client->identity.user);
    client->identity.user = user;
    list_remove(&client->identity.link);
}

void sign_in_reset(struct client *client)
{
    struct client_set *set = client->set;
    struct identity *identity = &client->identity;
    /* Or RESET would put off the deadline. */
    if (list_is_linked(&identity->link))
        return;
    sign_in_set_user(client, access_anonymous(set->access));
    if (identity->user)
        return;

    uint64_t timeout_ms = set->net.auth_timeout_us / MILLISECOND_US;
    if (list_is_empty(&set->unauthenticated))
        uv_timer_start(&set->auth_timer, on_deadline, timeout_ms, 0);
    identity->deadline_ms = uv_now(set->auth_timer.loop) + timeout_ms;
    list_append(&set->unauthenticated, &identity->link);
}

void sign_in_limit_backlog(struct client *client)
{
    if (client->connection.outbox.size > MAX_UNAUTHENTICATED_BACKLOG)
        sign_in_dismiss(client, "it sent too many commands without signing in");
}

struct user *sign_in_current_user(const struct client *client)
{
    const struct user *old = client->identity.user;
    struct user *user = access_find(client->set->access, slice_of(old->name));
    if (user && (user == old || password_equal(&user->password, &old->password)))
        return user;
    user_unref(user);
    return NULL;
}

void sign_in_init(struct client_set *set)
{
    verifier_init(&set->verifier, &set->net.loop->uv, on_verdict);
    list_init(&set->unauthenticated);
    uv_timer_init(&set->net.loop->uv, &set->auth_timer);
}

void sign_in_close(struct client_set *set)
{
    verifier_close(&set->verifier);
    uv_close((uv_handle_t *)&set->auth_timer, NULL);
}

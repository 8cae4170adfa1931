/* How a client becomes a user. One that is unauthenticated has until auth-timeout to sign in, and
 * can make us hold very little. */
#pragma once

#include "server/client/client.h"

extern const struct resp_limits sign_in_limits;

void sign_in_init(struct client_set *set);
void sign_in_close(struct client_set *set);

/* Sets auth-timeout, for the clients that are there already too. */
void sign_in_set_timeout(struct client_set *set, uint64_t timeout_us);

/* `result` is 0, -EACCES for a wrong name or password, or -ECANCELED. `user` is only borrowed, and
 * the client is still who it was. */
typedef void sign_in_callback(void *context, int result, struct user *user);

/* Verifies the password without making the worker wait. `on_done` is called once, now or later. */
void sign_in_start(struct client *client, struct slice name, struct slice password,
                   sign_in_callback *on_done, void *context);

/* Both do nothing unless a password is being verified. A restart is for when the users changed. */
void sign_in_restart(struct client *client);
void sign_in_cancel(struct client *client);

/* Takes over the reference. */
void sign_in_set_user(struct client *client, struct user *user);

/* Makes it the anonymous user if there is one, and otherwise unauthenticated. */
void sign_in_reset(struct client *client);

/* Disconnects a client that may not stay. `reason` is our own text. */
void sign_in_dismiss(struct client *client, const char *reason);

/* Dismisses an unauthenticated client that lets its replies pile up. */
void sign_in_limit_backlog(struct client *client);

/* Returns a reference to the client's user as the node has it now, or NULL if that is gone or has
 * another password. The client must have signed in. */
struct user *sign_in_current_user(const struct client *client);

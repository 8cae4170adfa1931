#include "server/commands/rights.h"

#include "server/client/sign_in.h"
#include "server/commands/pipeline.h"
#include "server/commands/transaction.h"

bool rights_allow(const struct user *user, enum right right, enum topic_kind kind,
                  struct slice name)
{
    return kind == TOPIC_PATTERN ? user_may_match(user, right, name) : user_may(user, right, name);
}

bool rights_allow_each_name(const struct invocation *invocation, const struct user *user)
{
    const struct command *command = invocation->command;
    struct name_indexes names = command_names(invocation);
    for (size_t i = names.first; i < names.end; i += names.step)
        if (!rights_allow(user, command->right, command->kind, invocation->arguments[i]))
            return false;
    return true;
}

void rights_refuse(const struct invocation *invocation)
{
    enum right right = invocation->command->right;
    client_count(invocation->client, STAT_REFUSED_PERMISSION, 1);
    if (right >= RIGHT_ADMIN)
        reply_error(command_reply(invocation),
                    "NOPERM User %s has no permissions to run the '%s' command",
                    client_user_name(invocation->client), invocation->command->name);
    else
        reply_error(command_reply(invocation), "NOPERM No permissions to access a %s",
                    right == RIGHT_QUEUE ? "key" : "channel");
}

bool rights_allow_subscriptions(const struct client *client, const struct user *user)
{
    if (!client->identity.user || user_covers(user, client->identity.user, RIGHT_SUBSCRIBE))
        return true;
    for (enum topic_kind kind = 0; kind < TOPIC_KINDS; kind++) {
        const struct topic_list *topics = pubsub_topics(client, kind);
        for (uint32_t i = 0; i < topics->count; i++)
            if (!rights_allow(user, RIGHT_SUBSCRIBE, kind, topic_name(*topic_list_at(topics, i))))
                return false;
    }
    return true;
}

/* Returns why the client cannot go on as `user`, or NULL. */
static const char *find_objection(const struct client *client, const struct user *user)
{
    if (!user)
        return "its user was removed, or has a new password";
    if (!rights_allow_subscriptions(client, user))
        return "its user may no longer have its subscriptions";
    if (!pipeline_may_block(client, user))
        return "its user may no longer use a key that it waits on";
    return NULL;
}

static void review(struct client *client)
{
    const struct user *old = client->identity.user;
    struct user *user = sign_in_current_user(client);
    const char *objection = find_objection(client, user);
    if (objection) {
        user_unref(user);
        sign_in_dismiss(client, objection);
        return;
    }
    /* What it has queued was checked against the old rights. */
    for (enum right right = 0; right < RIGHT_COUNT && client->transaction; right++)
        if (!user_covers(user, old, right))
            transaction_spoil(client);
    sign_in_set_user(client, user);
}

void rights_review_clients(struct client_set *clients)
{
    LIST_FOR_EACH (link, &clients->net.connections) {
        struct client *client = client_of(link);
        if (client->identity.user)
            review(client);
        sign_in_restart(client);
    }
}

#include "server/pubsub/absentees.h"

#include "server/pubsub/resume/holder.h"

#define MAX_AGE_US SECOND_US

void absentees_init(struct absentees *absentees)
{
    *absentees = (struct absentees){0};
    pthread_mutex_init(&absentees->lock, NULL);
}

void absentees_fini(struct absentees *absentees)
{
    pthread_mutex_destroy(&absentees->lock);
}

/* A client's name holds no space, so no two users can have the same identity. */
void absentees_write_identity(struct buffer *out, const char *user, const char *name)
{
    buffer_printf(out, "%s %s", user, name);
}

static struct absentee describe(const struct held_session *session)
{
    struct absentee absentee = {.subscriptions = session->subscription_count,
                                .since_us = session->heard_us};
    struct slice name = held_identity_name(session->identity);
    const char *space = memrchr(name.data, ' ', name.size);
    struct slice user = slice_take(&name, space ? (size_t)(space + 1 - name.data) : 0);
    snprintf(absentee.user, sizeof(absentee.user), "%.*s", (int)MAX(user.size, 1) - 1, user.data);
    snprintf(absentee.name, sizeof(absentee.name), "%.*s", (int)name.size, name.data);
    LIST_FOR_EACH (link, &session->subscriptions)
        absentee.held_bytes +=
            CONTAINER_OF(link, struct held_subscription, session_link)->topic->size;
    return absentee;
}

void absentees_update(struct absentees *absentees, const struct holder *holder, uint64_t now_us)
{
    if (!holder)
        return;
    size_t count =
        MIN(stats_get(holder->ledger.options->stats, STAT_RESUME_ABSENT), ABSENTEES_SHOWN);
    if (count == absentees->wanted && (count == 0 || now_us < absentees->updated_us + MAX_AGE_US))
        return;
    absentees->wanted = count;
    struct absentee_list list = {0};
    LIST_FOR_EACH (link, &holder->ledger.by_silence) {
        if (list.count == count)
            break;
        if (holder_is_absent(holder, held_session_of(link)))
            list.each[list.count++] = describe(held_session_of(link));
    }
    absentees->updated_us = now_us;
    pthread_mutex_lock(&absentees->lock);
    absentees->list = list;
    pthread_mutex_unlock(&absentees->lock);
}

void absentees_read(struct absentees *absentees, struct absentee_list *list)
{
    pthread_mutex_lock(&absentees->lock);
    *list = absentees->list;
    pthread_mutex_unlock(&absentees->lock);
}

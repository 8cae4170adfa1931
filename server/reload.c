#include "server/reload.h"

#include <errno.h>

#include "common/memory.h"
#include "server/node.h"

struct review {
    struct task task;
    struct worker *worker;
};

static void on_review(struct task *task)
{
    struct review *review = CONTAINER_OF(task, struct review, task);
    worker_read_clock(review->worker);
    gate_review_clients(review->worker);
    free(review);
}

static void replace_users(struct node *node, const struct users *users)
{
    access_replace_users(node->access, users);
    for (size_t i = 0; i < node->worker_count; i++) {
        struct review *review = NEW(struct review);
        review->worker = &node->workers[i];
        worker_post(node_first_worker(node), review->worker, &review->task, on_review);
    }
}

/* A file that was caught half written is valid, and has no password. */
static int check_still_closed(struct node *node, const struct settings *fresh, struct buffer *error)
{
    if (!access_needs_credentials(node->access) || fresh->allow_anonymous ||
        !users_anonymous(&fresh->users))
        return 0;
    buffer_append(error, SLICE("they have no password left; set allow-anonymous if that is meant"));
    return -EINVAL;
}

void reload_node(struct node *node)
{
    struct settings fresh;
    enum settings_action action;
    struct buffer error = {0};
    if (launch_load(node->launch, &fresh, &action, &error) < 0 ||
        check_still_closed(node, &fresh, &error) < 0) {
        log_error(node->log, "keeping the old settings: %.*s", (int)error.size, error.data);
    } else {
        replace_users(node, &fresh.users);
        log_info(node->log, "reloaded the users and certificates");
    }
    settings_fini(&fresh);
    buffer_fini(&error);
}

#include "server/node/reload.h"

#include <errno.h>

#include "common/memory.h"
#include "server/commands/rights.h"
#include "server/node/node.h"
#include "server/settings/rules.h"

struct review {
    struct task task;
    struct worker *worker;
};

static void on_review(struct task *task)
{
    struct review *review = CONTAINER_OF(task, struct review, task);
    loop_read_clock(&review->worker->loop);
    rights_review_clients(&review->worker->clients);
    free(review);
}

static void replace_users(struct node *node, const struct users *users)
{
    access_replace_users(node->access, users);
    for (size_t i = 0; i < node->worker_count; i++) {
        struct review *review = NEW(struct review);
        review->worker = &node->workers[i];
        worker_post(review->worker, &review->task, on_review);
    }
}

/* A file that was caught half written is valid. It has no password, and perhaps no users, which
 * gives anonymous clients every right. */
static int check_still_closed(struct node *node, const struct settings *fresh, struct buffer *error)
{
    struct user *before = access_anonymous(node->access);
    const struct user *after = users_anonymous(&fresh->users);
    bool opens =
        after && (!before || (rules_has_every_right(after) && !rules_has_every_right(before)));
    user_unref(before);
    if (!opens || fresh->allow_anonymous)
        return 0;
    buffer_append(error, SLICE("they have no password left; set allow-anonymous if that is meant"));
    return -EINVAL;
}

/* The bus keeps the secret that it started with, whatever the settings say now. */
static int check_bus_has_secret(const struct node *node, const struct settings *fresh,
                                struct buffer *error)
{
    if (!node->membership || node->settings->cluster_secret || !rules_need_cluster_secret(fresh))
        return 0;
    buffer_append(error, SLICE("the bus runs with no cluster-secret, so it would bypass the "
                               "clients' credentials; adding a secret takes a restart"));
    return -EINVAL;
}

static bool is_same_text(const struct buffer *a, const struct buffer *b)
{
    return slice_equal(buffer_slice(a), buffer_slice(b));
}

/* New certificates make the members connect again, so the same ones are left alone. */
static int update_bus(struct node *node, const struct bus_pem *fresh, struct buffer *error)
{
    const struct bus_pem *old = &node->certificates.for_bus;
    if (!node->membership || (is_same_text(&old->certificate, &fresh->certificate) &&
                              is_same_text(&old->authorities, &fresh->authorities)))
        return 0;
    return membership_use_tls(node->membership, fresh, error);
}

static int replace_certificates(struct node *node, const struct settings *settings,
                                struct buffer *error)
{
    struct certificates fresh;
    if (!settings->tls_port != !node->settings->tls_port ||
        !settings->cluster_tls.certificate != !node->settings->cluster_tls.certificate) {
        buffer_append(error, SLICE("turning TLS on or off takes a restart"));
        return -EINVAL;
    }
    if (certificates_load(&fresh, settings, error) < 0 ||
        update_bus(node, &fresh.for_bus, error) < 0) {
        certificates_fini(&fresh);
        return -EINVAL;
    }
    certificates_fini(&node->certificates);
    node->certificates = fresh;
    return 0;
}

int reload_init(struct node *node)
{
    struct buffer error = {0};
    int result = replace_certificates(node, node->settings, &error);
    if (result < 0)
        log_error(node->log, "%.*s", (int)error.size, error.data);
    buffer_fini(&error);
    return result;
}

void reload_node(struct node *node)
{
    struct settings fresh;
    enum settings_action action;
    struct buffer error = {0};
    if (launch_load(node->launch, &fresh, &action, &error) < 0 ||
        check_still_closed(node, &fresh, &error) < 0 ||
        check_bus_has_secret(node, &fresh, &error) < 0 ||
        replace_certificates(node, &fresh, &error) < 0) {
        log_error(node->log, "keeping the old settings: %.*s", (int)error.size, error.data);
    } else {
        replace_users(node, &fresh.users);
        log_info(node->log, "reloaded the users and certificates");
    }
    settings_fini(&fresh);
    buffer_fini(&error);
}

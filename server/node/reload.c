#include "server/node/reload.h"

#include <errno.h>

#include "common/memory.h"
#include "server/commands/rights.h"
#include "server/node/limits.h"
#include "server/node/node.h"
#include "server/settings/rules.h"
#include "server/settings/update.h"
#include "server/store/store.h"

/* One thread's part in a reload. */
struct step {
    struct task task;
    struct reload *reload;
    struct worker *worker; /* NULL for the store's thread */
};

struct reload {
    struct node *node;
    struct settings_changes changes;
    atomic_size_t steps_left;
    struct step steps[];
};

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

static int replace_certificates(struct node *node, const struct settings *settings,
                                struct buffer *error)
{
    struct certificates fresh;
    if (!settings->tls_port != !node->settings->tls_port ||
        !settings->cluster_tls.certificate != !node->settings->cluster_tls.certificate) {
        buffer_append(error, SLICE("turning TLS on or off takes a restart"));
        return -EINVAL;
    }
    if (certificates_load(&fresh, settings, error) < 0) {
        certificates_fini(&fresh);
        return -EINVAL;
    }
    if (node->membership && fresh.for_bus)
        membership_use_tls(node->membership, fresh.for_bus);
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

/* The last step writes the log, so that what it says is true of every thread. */
static void end_step(struct reload *reload)
{
    if (--reload->steps_left > 0)
        return;
    struct slice applied = buffer_slice(&reload->changes.applied);
    struct slice ignored = buffer_slice(&reload->changes.ignored);
    if (ignored.size > 0)
        log_warning(reload->node->log, "changed, but not applied until a restart: %.*s",
                    (int)ignored.size, ignored.data);
    log_info(reload->node->log, "reloaded the users and certificates%s%.*s",
             applied.size > 0 ? ", and changed " : "", (int)applied.size, applied.data);
    buffer_fini(&reload->changes.applied);
    buffer_fini(&reload->changes.ignored);
    free(reload);
}

static void on_step(struct task *task)
{
    struct step *step = CONTAINER_OF(task, struct step, task);
    if (step->worker) {
        loop_read_clock(&step->worker->loop);
        limits_apply_to_worker(step->worker);
        rights_review_clients(&step->worker->clients);
    } else {
        limits_apply_to_store(step->reload->node);
    }
    end_step(step->reload);
}

static void apply(struct node *node, struct settings *fresh)
{
    size_t count = node->worker_count;
    struct reload *reload =
        memory_new_zeroed(1, sizeof(*reload) + (count + 1) * sizeof(struct step));
    reload->node = node;
    reload->steps_left = count + 1;
    access_replace_users(node->access, &fresh->users);
    pthread_mutex_lock(&node->settings_lock);
    settings_update(node->settings, fresh, &reload->changes);
    pthread_mutex_unlock(&node->settings_lock);
    limits_apply_to_node(node);

    for (size_t i = 0; i < count; i++) {
        reload->steps[i] = (struct step){.reload = reload, .worker = &node->workers[i]};
        worker_post(&node->workers[i], &reload->steps[i].task, on_step);
    }
    reload->steps[count].reload = reload;
    store_post(node->store, &reload->steps[count].task, on_step);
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
        apply(node, &fresh);
    }
    settings_fini(&fresh);
    buffer_fini(&error);
}

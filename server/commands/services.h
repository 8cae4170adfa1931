/* What command handlers may use: the layers below, as one worker has them. */
#pragma once

#include "server/calls/batcher.h"
#include "server/calls/membership.h"
#include "server/commands/table.h"
#include "server/pubsub/pubsub.h"
#include "server/store/worker.h"

/* What a node tells about itself. Once the workers run, only a reload changes it. */
struct node_info {
    const struct settings *settings;
    pthread_mutex_t *settings_lock; /* for those that are reloaded and are not atomic */
    const struct stats_set *stats;  /* one for each worker */
    const struct budget *budget;
    struct membership *membership; /* NULL without a bus */
    struct absentees *absentees;
    struct command_stats *command_stats;
    struct slowlog *slowlog;
    atomic_size_t max_clients; /* the setting, or what the file limit allows */
    uint64_t started_us;
    char run_id[41];
};

struct services {
    const struct node_info *node;
    const struct command_table *commands;
    struct batcher *batcher;
    struct pubsub *pubsub;
    struct store_worker *store;
    size_t worker_index;
};

static inline const struct services *services_of(const struct client *client)
{
    return client->set->context;
}

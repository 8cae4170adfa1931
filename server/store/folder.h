/* The store's folder, as the node and its operator deal with it. Each logs what it finds. */
#pragma once

#include "cluster/consensus/wal_file.h"
#include "server/settings/settings.h"
#include "server/store/replica.h"

struct folder {
    const struct settings *settings;
    struct log *log;
    /* This node is one of several queue nodes, or has been and still has its copy. */
    bool is_replicated;
    bool is_unused; /* it holds a store, but this is no queue node */
    char *refill_path;
    struct synced_file log_file;
};

void folder_init(struct folder *folder, const struct settings *settings, struct log *log);
void folder_fini(struct folder *folder);

/* Whether the store can wait for its first command: there is none yet, and no setting asks for one.
 */
bool folder_can_wait(const struct folder *folder);

struct replica_folder folder_functions(struct folder *folder);

/* Once the store is open. On failure it appends the reason to `error`. */
int folder_open_log(struct folder *folder, struct wal_disk *disk, struct buffer *error);
void folder_log_failure(const struct folder *folder, struct slice reason);

/* Makes whatever is there a store of its own, which replaces the one that the cluster has had. */
int folder_recover(const struct settings *settings, struct log *log);

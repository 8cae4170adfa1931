/* A host's data-dir, as server/store/folder.c deals with a real one. */
#pragma once

#include "server/store/replica.h"
#include "tests/sim/store/world.h"

enum folder_part {
    FOLDER_LOG = 1 << 0,
    FOLDER_RECORDS = 1 << 1,
};

void host_folder_init(struct host *host);

/* While the host is down. */
void host_folder_erase(struct host *host, unsigned parts);

/* Whether it has the log of a copy. */
bool host_folder_has_log(struct host *host);

struct replica_folder host_folder_functions(struct host *host);

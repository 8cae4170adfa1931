/* The store's folder, as the node and its operator deal with it. Each logs what it finds. */
#pragma once

#include "common/log.h"
#include "server/settings/settings.h"
#include "server/store/keys/keyspace.h"

/* Whether the store can wait for its first command: there is none yet, and no setting asks for one.
 */
bool folder_can_wait(const struct settings *settings, struct log *log);

/* Opens or creates the store. On failure, returns NULL and appends a sentence to `error`. */
struct keyspace *folder_open(const struct settings *settings, struct log *log,
                             struct buffer *error);

/* Makes whatever is there a store of its own, which replaces the one that the cluster has had. */
int folder_recover(const struct settings *settings, struct log *log);

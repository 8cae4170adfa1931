/* Counts the distinct topics of one kind over all of a node's workers, each of which has a registry
 * of its own. Topics are told apart by their hashes. Safe from any thread. */
#pragma once

#include <pthread.h>

#include "common/map.h"

struct census {
    pthread_mutex_t lock;
    struct map holders;
};

void census_init(struct census *census);
void census_fini(struct census *census);

/* One worker has gained or lost the topic. */
void census_add(struct census *census, uint64_t hash);
void census_remove(struct census *census, uint64_t hash);

size_t census_count(struct census *census);

/* Counts the distinct topics of one kind over all of a node's workers, each of which has a registry
 * of its own. Topics are told apart by their hashes. Safe from any thread. */
#pragma once

#include <pthread.h>

#include "common/map.h"

struct topic_counts {
    pthread_mutex_t lock;
    struct map holders;
};

void topic_counts_init(struct topic_counts *topic_counts);
void topic_counts_fini(struct topic_counts *topic_counts);

/* One worker has gained or lost the topic. */
void topic_counts_add(struct topic_counts *topic_counts, uint64_t hash);
void topic_counts_remove(struct topic_counts *topic_counts, uint64_t hash);

size_t topic_counts_count(struct topic_counts *topic_counts);

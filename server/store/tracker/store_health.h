/* How the store's copies are, as one node sees them, for operators. */
#pragma once

#include "server/store/tracker/verdict.h"

struct store_health {
    bool is_wanted;                       /* queue-node is set */
    bool is_available;                    /* commands are being taken */
    bool is_ready;                        /* this node; see leader_tracker.h */
    bool has_failed;                      /* its copy */
    char leader[NAMES_MAX_NAME_SIZE + 1]; /* or the only queue node, while it serves */
    uint64_t store_id;
    size_t count; /* zero unless it is replicated */
    struct copy_health {
        char name[NAMES_MAX_NAME_SIZE + 1];
        enum copy_state state; /* COPY_NONE if it is out of reach */
        uint64_t id;
        bool is_voter;
        uint64_t lag; /* in entries; zero without a leader */
    } copies[CONFIGURATION_MAX_COPIES + NAMES_MAX_COUNT];
};

/* The copies are those of the group, and any others that queue-node names. */
void store_health_find_copies(struct store_health *health, const struct list *statuses,
                              const struct node_status *own, const struct verdict *verdict);

const char *copy_health_state(const struct copy_health *copy);

/* Whether it counts towards a majority just now. */
bool copy_health_is_sound(const struct copy_health *copy);

/* A question that HTTP threads put to the workers. Those who ask at about the same time share one
 * answer, so the workers' load does not grow with the number of requests. */
#pragma once

#include <pthread.h>

#include "common/blob.h"

struct single_flight {
    /* Set by the caller before single_flight_init(). `start` must only post a task, which leads to
     * one call of single_flight_answer(). */
    void (*start)(struct single_flight *single_flight);
    uint64_t max_age_us;
    unsigned patience_s;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_under_way;
    bool is_closed;
    struct blob *answer;
    uint64_t answered_us;
};

void single_flight_init(struct single_flight *single_flight);
void single_flight_fini(struct single_flight *single_flight);

/* Returns a reference to a recent answer, or NULL if none comes within `patience_s`. */
struct blob *single_flight_ask(struct single_flight *single_flight);

/* Takes over the caller's reference. NULL means that there is no answer. */
void single_flight_answer(struct single_flight *single_flight, struct blob *answer);

/* From now on nobody waits, and nothing is started. */
void single_flight_close(struct single_flight *single_flight);

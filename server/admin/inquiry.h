/* A question that HTTP threads put to the workers. Those who ask at about the same time share one
 * answer, so the workers' load does not grow with the number of requests. */
#pragma once

#include <pthread.h>

#include "common/blob.h"

#define INQUIRY_PATIENCE_S 2

struct inquiry {
    /* Set by the caller before inquiry_init(). `start` must only post a task, which leads to one
     * call of inquiry_answer(). */
    void (*start)(struct inquiry *inquiry);
    uint64_t max_age_us;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_under_way;
    bool is_closed;
    struct blob *answer;
    uint64_t answered_us;
};

void inquiry_init(struct inquiry *inquiry);
void inquiry_fini(struct inquiry *inquiry);

/* Returns a reference to a recent answer, or NULL if none comes within INQUIRY_PATIENCE_S. */
struct blob *inquiry_ask(struct inquiry *inquiry);

/* Takes over the caller's reference. NULL means that there is no answer. */
void inquiry_answer(struct inquiry *inquiry, struct blob *answer);

/* From now on nobody waits, and nothing is started. */
void inquiry_close(struct inquiry *inquiry);

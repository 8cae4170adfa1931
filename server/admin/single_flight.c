#include "server/admin/single_flight.h"

#include <time.h>

#include "common/clock.h"

void single_flight_init(struct single_flight *single_flight)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&single_flight->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&single_flight->lock, NULL);
}

void single_flight_fini(struct single_flight *single_flight)
{
    blob_unref(single_flight->answer);
    pthread_cond_destroy(&single_flight->changed);
    pthread_mutex_destroy(&single_flight->lock);
}

static void start_if_stale(struct single_flight *single_flight)
{
    if (single_flight->is_under_way || single_flight->is_closed ||
        clock_now_us() < single_flight->answered_us + single_flight->max_age_us)
        return;
    blob_unref(single_flight->answer);
    single_flight->answer = NULL;
    single_flight->is_under_way = true;
    single_flight->start(single_flight);
}

struct blob *single_flight_ask(struct single_flight *single_flight)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += single_flight->patience_s;

    pthread_mutex_lock(&single_flight->lock);
    start_if_stale(single_flight);
    while (single_flight->is_under_way && !single_flight->is_closed &&
           pthread_cond_timedwait(&single_flight->changed, &single_flight->lock, &deadline) == 0)
        continue;
    struct blob *answer = single_flight->answer ? blob_ref(single_flight->answer) : NULL;
    pthread_mutex_unlock(&single_flight->lock);
    return answer;
}

void single_flight_answer(struct single_flight *single_flight, struct blob *answer)
{
    pthread_mutex_lock(&single_flight->lock);
    single_flight->answer = answer;
    single_flight->answered_us = clock_now_us();
    single_flight->is_under_way = false;
    pthread_cond_broadcast(&single_flight->changed);
    pthread_mutex_unlock(&single_flight->lock);
}

void single_flight_close(struct single_flight *single_flight)
{
    pthread_mutex_lock(&single_flight->lock);
    single_flight->is_closed = true;
    pthread_cond_broadcast(&single_flight->changed);
    pthread_mutex_unlock(&single_flight->lock);
}

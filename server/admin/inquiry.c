#include "server/admin/inquiry.h"

#include <time.h>

#include "common/clock.h"

void inquiry_init(struct inquiry *inquiry)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&inquiry->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&inquiry->lock, NULL);
}

void inquiry_fini(struct inquiry *inquiry)
{
    blob_unref(inquiry->answer);
    pthread_cond_destroy(&inquiry->changed);
    pthread_mutex_destroy(&inquiry->lock);
}

static void start_if_stale(struct inquiry *inquiry)
{
    if (inquiry->is_under_way || inquiry->is_closed ||
        clock_now_us() < inquiry->answered_us + inquiry->max_age_us)
        return;
    blob_unref(inquiry->answer);
    inquiry->answer = NULL;
    inquiry->is_under_way = true;
    inquiry->start(inquiry);
}

struct blob *inquiry_ask(struct inquiry *inquiry)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += INQUIRY_PATIENCE_S;

    pthread_mutex_lock(&inquiry->lock);
    start_if_stale(inquiry);
    while (inquiry->is_under_way && !inquiry->is_closed &&
           pthread_cond_timedwait(&inquiry->changed, &inquiry->lock, &deadline) == 0)
        continue;
    struct blob *answer = inquiry->answer ? blob_ref(inquiry->answer) : NULL;
    pthread_mutex_unlock(&inquiry->lock);
    return answer;
}

void inquiry_answer(struct inquiry *inquiry, struct blob *answer)
{
    pthread_mutex_lock(&inquiry->lock);
    inquiry->answer = answer;
    inquiry->answered_us = clock_now_us();
    inquiry->is_under_way = false;
    pthread_cond_broadcast(&inquiry->changed);
    pthread_mutex_unlock(&inquiry->lock);
}

void inquiry_close(struct inquiry *inquiry)
{
    pthread_mutex_lock(&inquiry->lock);
    inquiry->is_closed = true;
    pthread_cond_broadcast(&inquiry->changed);
    pthread_mutex_unlock(&inquiry->lock);
}

/* The thread that runs the service, so that a disk sync never delays a worker. Each turn of its
 * loop applies all the requests that have arrived and commits once. */
#pragma once

#include "common/mailbox.h"
#include "server/queue/service.h"
#include "server/queue/survey.h"

struct keeper {
    struct service service; /* for tasks posted to `mailbox` */
    struct mailbox mailbox;

    pthread_t thread;
    uv_loop_t loop;
    uv_prepare_t turn_end;
    uv_timer_t checkpoint_timer;
    struct task stop;

    uv_timer_t survey_timer;
    struct survey survey;
    pthread_mutex_t view_lock;
    struct queue_view view;
};

/* As service_init(), whose callbacks run on the new thread. `surveys` keeps the view's counts of
 * lists and jobs up to date. Returns NULL on failure. */
struct keeper *keeper_new(const struct service_options *options, bool surveys);

/* Runs what has been posted, and waits for the thread to end. */
void keeper_stop(struct keeper *keeper);

/* It must have stopped. Accepts NULL. */
void keeper_free(struct keeper *keeper);

/* For any thread. Free the result. */
struct queue_view *keeper_view(struct keeper *keeper);

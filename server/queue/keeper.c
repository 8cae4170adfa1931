#include "server/queue/keeper.h"

#include "common/memory.h"

/* How far a backup can be behind. */
#define CHECKPOINT_MS 100
#define SURVEY_STEP_MS 10
#define SURVEY_REST_MS 1000

static void on_checkpoint_timer(uv_timer_t *timer)
{
    service_checkpoint(&CONTAINER_OF(timer, struct keeper, checkpoint_timer)->service);
}

static void on_turn_end(uv_prepare_t *turn_end)
{
    struct keeper *keeper = CONTAINER_OF(turn_end, struct keeper, turn_end);
    service_commit(&keeper->service);
    if (service_needs_checkpoint(&keeper->service) &&
        !uv_is_active((uv_handle_t *)&keeper->checkpoint_timer))
        uv_timer_start(&keeper->checkpoint_timer, on_checkpoint_timer, CHECKPOINT_MS, 0);
}

static void on_survey_timer(uv_timer_t *timer)
{
    struct keeper *keeper = CONTAINER_OF(timer, struct keeper, survey_timer);
    struct service *service = &keeper->service;
    struct lists *lists = service->operations.lists;
    service_commit(service);
    if (lists && !survey_step(&keeper->survey, lists)) {
        uv_timer_start(timer, on_survey_timer, SURVEY_STEP_MS, 0);
        return;
    }

    pthread_mutex_lock(&keeper->view_lock);
    keeper->view = keeper->survey.found;
    keeper->view.store_bytes = lists ? lists_size(lists) : 0;
    keeper->view.max_bytes = service->options.max_size;
    keeper->view.waiters = service->waiters.by_ticket.count;
    pthread_mutex_unlock(&keeper->view_lock);
    keeper->survey = (struct survey){0};
    uv_timer_start(timer, on_survey_timer, SURVEY_REST_MS, 0);
}

struct queue_view *keeper_view(struct keeper *keeper)
{
    struct queue_view *copy = memory_new(sizeof(*copy));
    pthread_mutex_lock(&keeper->view_lock);
    *copy = keeper->view;
    pthread_mutex_unlock(&keeper->view_lock);
    return copy;
}

static void *run_thread(void *keeper)
{
    uv_run(&((struct keeper *)keeper)->loop, UV_RUN_DEFAULT);
    return NULL;
}

struct keeper *keeper_new(const struct service_options *options, bool surveys)
{
    struct keeper *keeper = NEW(struct keeper);
    if (service_init(&keeper->service, options) < 0) {
        service_fini(&keeper->service);
        free(keeper);
        return NULL;
    }
    pthread_mutex_init(&keeper->view_lock, NULL);
    CHECK(uv_loop_init(&keeper->loop) == 0);
    mailbox_init(&keeper->mailbox, &keeper->loop);
    uv_prepare_init(&keeper->loop, &keeper->turn_end);
    uv_prepare_start(&keeper->turn_end, on_turn_end);
    uv_timer_init(&keeper->loop, &keeper->checkpoint_timer);
    uv_timer_init(&keeper->loop, &keeper->survey_timer);
    if (surveys)
        uv_timer_start(&keeper->survey_timer, on_survey_timer, 0, 0);
    CHECK(pthread_create(&keeper->thread, NULL, run_thread, keeper) == 0);
    return keeper;
}

static void on_stop(struct task *task)
{
    struct keeper *keeper = CONTAINER_OF(task, struct keeper, stop);
    mailbox_close(&keeper->mailbox);
    service_checkpoint(&keeper->service);
    uv_close((uv_handle_t *)&keeper->turn_end, NULL);
    uv_close((uv_handle_t *)&keeper->checkpoint_timer, NULL);
    uv_close((uv_handle_t *)&keeper->survey_timer, NULL);
}

void keeper_stop(struct keeper *keeper)
{
    mailbox_post(&keeper->mailbox, &keeper->stop, on_stop);
    pthread_join(keeper->thread, NULL);
}

void keeper_free(struct keeper *keeper)
{
    if (!keeper)
        return;
    CHECK(uv_loop_close(&keeper->loop) == 0);
    mailbox_fini(&keeper->mailbox);
    service_fini(&keeper->service);
    pthread_mutex_destroy(&keeper->view_lock);
    free(keeper);
}

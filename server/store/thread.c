#include "server/store/thread.h"

#include <errno.h>

#include "common/clock.h"
#include "common/memory.h"
#include "server/store/disk/store_space.h"
#include "server/store/folder.h"

/* How far a backup can be behind. */
#define CHECKPOINT_MS 100
#define VIEW_STEP_MS 10
#define VIEW_REST_MS 1000

static void on_checkpoint_timer(uv_timer_t *timer)
{
    server_checkpoint(&CONTAINER_OF(timer, struct store_thread, checkpoint_timer)->server);
}

/* Its being active is what keeps the loop from sleeping. */
static void on_busy(uv_idle_t *busy UNUSED)
{
}

static void on_turn_end(uv_prepare_t *turn_end)
{
    struct store_thread *thread = CONTAINER_OF(turn_end, struct store_thread, turn_end);
    if (server_run_turn(&thread->server, clock_wall_us()))
        uv_idle_start(&thread->busy, on_busy);
    else
        uv_idle_stop(&thread->busy);
    if (server_needs_checkpoint(&thread->server) &&
        !uv_is_active((uv_handle_t *)&thread->checkpoint_timer))
        uv_timer_start(&thread->checkpoint_timer, on_checkpoint_timer, CHECKPOINT_MS, 0);
}

static void on_view_timer(uv_timer_t *timer)
{
    struct store_thread *thread = CONTAINER_OF(timer, struct store_thread, view_timer);
    struct server *server = &thread->server;
    struct keyspace *keyspace = server->keyspace;
    /* A node without a bus or an HTTP port has nowhere to show the counts. */
    bool is_shown = thread->settings->http_port != 0 || thread->settings->clustered;
    if (keyspace && server->epoch != 0 && records_are_removed(keyspace->records))
        records_fail(server_begin(server)->records, -ENOENT);
    if (keyspace && is_shown && !keyspace_pass_step(&thread->pass, server_begin(server))) {
        uv_timer_start(timer, on_view_timer, VIEW_STEP_MS, 0);
        return;
    }

    pthread_mutex_lock(&thread->view_lock);
    thread->view = (struct store_view){
        thread->pass.found, keyspace ? records_space(keyspace->records)->contents_size : 0,
        thread->settings->max_queue_size, server->blocked.count};
    pthread_mutex_unlock(&thread->view_lock);
    thread->pass = (struct keyspace_pass){0};
    uv_timer_start(timer, on_view_timer, VIEW_REST_MS, 0);
}

struct store_view *store_thread_view(struct store_thread *thread)
{
    struct store_view *copy = memory_new(sizeof(*copy));
    pthread_mutex_lock(&thread->view_lock);
    *copy = thread->view;
    pthread_mutex_unlock(&thread->view_lock);
    return copy;
}

void store_thread_on_message(struct store_thread *thread, uint64_t peer, struct blob *message,
                             struct buffer *error)
{
    struct server *server = &thread->server;
    if (!server->keyspace) {
        struct keyspace *keyspace = folder_open(thread->settings, server->options.log, error);
        if (!keyspace)
            return;
        error->size = 0;
        server_set_keyspace(server, keyspace);
    }
    server_on_message(server, peer, message, clock_wall_us());
}

static void *run_thread(void *thread)
{
    uv_run(&((struct store_thread *)thread)->loop, UV_RUN_DEFAULT);
    return NULL;
}

struct store_thread *store_thread_new(const struct server_options *options,
                                      const struct settings *settings, struct keyspace *keyspace)
{
    struct store_thread *thread = NEW(struct store_thread);
    thread->settings = settings;
    server_init(&thread->server, options);
    if (keyspace)
        server_set_keyspace(&thread->server, keyspace);
    pthread_mutex_init(&thread->view_lock, NULL);
    CHECK(uv_loop_init(&thread->loop) == 0);
    mailbox_init(&thread->mailbox, &thread->loop);
    uv_prepare_init(&thread->loop, &thread->turn_end);
    uv_prepare_start(&thread->turn_end, on_turn_end);
    uv_idle_init(&thread->loop, &thread->busy);
    uv_timer_init(&thread->loop, &thread->checkpoint_timer);
    uv_timer_init(&thread->loop, &thread->view_timer);
    uv_timer_start(&thread->view_timer, on_view_timer, 0, 0);
    CHECK(pthread_create(&thread->thread, NULL, run_thread, thread) == 0);
    return thread;
}

static void on_stop(struct task *task)
{
    struct store_thread *thread = CONTAINER_OF(task, struct store_thread, stop);
    mailbox_close(&thread->mailbox);
    server_checkpoint(&thread->server);
    uv_close((uv_handle_t *)&thread->turn_end, NULL);
    uv_close((uv_handle_t *)&thread->busy, NULL);
    uv_close((uv_handle_t *)&thread->checkpoint_timer, NULL);
    uv_close((uv_handle_t *)&thread->view_timer, NULL);
}

void store_thread_stop(struct store_thread *thread)
{
    mailbox_post(&thread->mailbox, &thread->stop, on_stop);
    pthread_join(thread->thread, NULL);
}

void store_thread_free(struct store_thread *thread)
{
    if (!thread)
        return;
    CHECK(uv_loop_close(&thread->loop) == 0);
    mailbox_fini(&thread->mailbox);
    server_fini(&thread->server);
    pthread_mutex_destroy(&thread->view_lock);
    free(thread);
}

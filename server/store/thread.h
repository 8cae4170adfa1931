/* The thread that runs the server, so that a disk sync never delays a worker. Each turn of its loop
 * takes all the messages that have arrived and commits once. */
#pragma once

#include "common/mailbox.h"
#include "server/settings/settings.h"
#include "server/store/keys/keyspace_stats.h"
#include "server/store/server.h"

/* What the store is like, as of a second or so ago. */
struct store_view {
    struct keyspace_stats keys;
    uint64_t store_bytes;
    uint64_t max_bytes;
    uint64_t waiters;
};

struct store_thread {
    struct server server; /* for tasks posted to `mailbox` */
    struct mailbox mailbox;
    const struct settings *settings;

    pthread_t thread;
    uv_loop_t loop;
    uv_prepare_t turn_end;
    uv_idle_t busy;
    uv_timer_t checkpoint_timer;
    struct task stop;

    uv_timer_t view_timer;
    struct keyspace_pass pass;
    pthread_mutex_t view_lock;
    struct store_view view;
};

/* The server's callbacks run on the new thread. It takes over `keyspace`; with NULL, the first
 * message opens one. */
struct store_thread *store_thread_new(const struct server_options *options,
                                      const struct settings *settings, struct keyspace *keyspace);

/* For a task on the thread: as server_on_message(). If the store cannot be opened, it appends why
 * to `error`. */
void store_thread_on_message(struct store_thread *thread, uint64_t peer, struct blob *message,
                             struct buffer *error);

/* Runs what has been posted, and waits for the thread to end. */
void store_thread_stop(struct store_thread *thread);

/* It must have stopped. Accepts NULL. */
void store_thread_free(struct store_thread *thread);

/* For any thread. Free the result. */
struct store_view *store_thread_view(struct store_thread *thread);

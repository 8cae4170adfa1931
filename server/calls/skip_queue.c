#include "server/calls/skip_queue.h"

#define MAX_SKIPPED 1024

void skip_queue_init(struct skip_queue *queue)
{
    *queue = (struct skip_queue){0};
    pthread_mutex_init(&queue->lock, NULL);
}

void skip_queue_fini(struct skip_queue *queue)
{
    buffer_fini(&queue->skipped);
    pthread_mutex_destroy(&queue->lock);
}

bool skip_queue_offer(struct skip_queue *queue, const struct interest *interest,
                      const struct share *share, struct skipped_batch batch)
{
    pthread_mutex_lock(&queue->lock);
    /* Under the lock, so that a worker that widens its interest and then takes, takes all that
     * was skipped for the narrower one. */
    bool is_skipped = share && share_holds(share, interest) && share->count == 0 &&
                      queue->posted == 0 && queue->skipped.size < MAX_SKIPPED * sizeof(batch);
    if (is_skipped)
        buffer_append(&queue->skipped, (struct slice){(const char *)&batch, sizeof(batch)});
    else
        queue->posted++;
    pthread_mutex_unlock(&queue->lock);
    return is_skipped;
}

struct buffer skip_queue_take(struct skip_queue *queue, bool has_posted)
{
    pthread_mutex_lock(&queue->lock);
    struct buffer skipped = queue->skipped;
    queue->skipped = (struct buffer){0};
    queue->posted -= has_posted;
    pthread_mutex_unlock(&queue->lock);
    return skipped;
}

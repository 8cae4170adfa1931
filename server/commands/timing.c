#include "server/commands/timing.h"

#include "common/clock.h"
#include "common/memory.h"
#include "server/commands/command_stats.h"
#include "server/commands/excerpt.h"
#include "server/commands/slowlog.h"

#define PUBLISH_WORDS 3
/* Room for a sample of three words, so that most buffers are allocated once. */
#define USUAL_SAMPLES_SIZE 512

struct sample {
    const struct command *command;
    uint64_t started_us;
    uint64_t calls;
    size_t excerpt_size;
};

/* The commands that one pending reply answers. */
struct waiting {
    struct reply_watcher watcher;
    struct buffer samples; /* each followed by its excerpt, and so not aligned */
    size_t last_offset;
    size_t sent_size; /* of those that have gone to the store */
};

/* Returns whether it was slow. */
static bool count(const struct services *services, const struct sample *sample, uint64_t time_us)
{
    const struct node_info *node = services->node;
    command_stats_add(node->command_stats, services->worker_index, sample->command, sample->calls,
                      time_us);
    return time_us >= node->settings->slowlog_threshold_us;
}

static struct sample sample_at(const struct waiting *waiting, size_t offset)
{
    struct sample sample;
    memcpy(&sample, waiting->samples.data + offset, sizeof(sample));
    return sample;
}

static void on_sent(struct reply_watcher *watcher)
{
    struct waiting *waiting = CONTAINER_OF(watcher, struct waiting, watcher);
    waiting->sent_size = waiting->samples.size;
}

static void on_complete(struct reply_watcher *watcher, struct client *client)
{
    struct waiting *waiting = CONTAINER_OF(watcher, struct waiting, watcher);
    const struct services *services = services_of(client);
    struct buffer *samples = &waiting->samples;
    /* What got in line while a request was at the store is answered by the next. */
    bool may_go_on = client->pipeline && sample_at(waiting, 0).command->flags & COMMAND_STORE;
    size_t done_size = may_go_on ? waiting->sent_size : samples->size;
    uint64_t now_us = clock_now_us();
    for (size_t offset = 0; offset < done_size;) {
        struct sample sample = sample_at(waiting, offset);
        struct slice excerpt = {samples->data + offset + sizeof(sample), sample.excerpt_size};
        if (count(services, &sample, now_us - sample.started_us))
            slowlog_add(services->node->slowlog, client, excerpt, now_us - sample.started_us);
        offset += sizeof(sample) + excerpt.size;
    }
    client->replies.memory -= done_size;
    if (done_size == samples->size) {
        buffer_fini(samples);
        free(waiting);
        return;
    }
    samples->size -= done_size;
    memmove(samples->data, samples->data + done_size, samples->size);
    waiting->last_offset -= done_size;
    waiting->sent_size = 0;
    client->replies.last->watcher = watcher;
}

static bool extend_last(struct waiting *waiting, const struct sample *sample)
{
    if (waiting->samples.size == waiting->sent_size)
        return false;
    struct sample last = sample_at(waiting, waiting->last_offset);
    if (last.command != sample->command || last.started_us != sample->started_us)
        return false;
    last.calls += sample->calls;
    memcpy(waiting->samples.data + waiting->last_offset, &last, sizeof(last));
    return true;
}

static void end_later(const struct invocation *invocation, struct sample *sample,
                      struct pending_reply *pending)
{
    if (!pending->watcher) {
        struct waiting *added = memory_new(sizeof(*added));
        *added = (struct waiting){.watcher = {on_sent, on_complete}};
        buffer_reserve(&added->samples, USUAL_SAMPLES_SIZE);
        pending->watcher = &added->watcher;
    }
    struct waiting *waiting = CONTAINER_OF(pending->watcher, struct waiting, watcher);
    if (extend_last(waiting, sample))
        return;
    struct buffer *samples = &waiting->samples;
    size_t offset = waiting->last_offset = samples->size;
    buffer_extend(samples, sizeof(*sample));
    excerpt_encode(invocation, samples);
    sample->excerpt_size = samples->size - offset - sizeof(*sample);
    memcpy(samples->data + offset, sample, sizeof(*sample));
    invocation->client->replies.memory += samples->size - offset;
}

static void end_now(const struct invocation *invocation, const struct sample *sample)
{
    uint64_t time_us = clock_now_us() - sample->started_us;
    if (!count(invocation->services, sample, time_us))
        return;
    struct buffer excerpt = {0};
    excerpt_encode(invocation, &excerpt);
    slowlog_add(invocation->services->node->slowlog, invocation->client, buffer_slice(&excerpt),
                time_us);
    buffer_fini(&excerpt);
}

void timing_run(const struct invocation *invocation)
{
    struct client *client = invocation->client;
    const struct command *command = invocation->command;
    /* These share a pending reply and are many, so they do with the time that the loop last read.
     */
    bool gets_in_line = command->flags & COMMAND_PIPELINES ||
                        (command->flags & COMMAND_STORE && !command_is_in_exec(invocation));
    struct sample sample = {
        .command = command,
        .started_us = gets_in_line ? client->set->net.loop->now_us : clock_now_us(),
        .calls = 1,
    };
    size_t pending_before = client->replies.pending;
    uint64_t commands_before = client->command_count;

    /* A publish takes those that follow it, and their arguments replace its own. */
    struct invocation first = *invocation;
    struct slice words[PUBLISH_WORDS];
    if (command->flags & COMMAND_PUBLISHES)
        first.arguments = memcpy(words, invocation->arguments, sizeof(words));
    command->handler(invocation);
    if (command->flags & COMMAND_PUBLISHES)
        sample.calls += client->command_count - commands_before;

    struct pending_reply *last = client->replies.last;
    /* The store does not say when it begins to wait. */
    if (client->is_blocked && command->find_timeout)
        command_stats_add(invocation->services->node->command_stats,
                          invocation->services->worker_index, command, 1, 0);
    else if (last && !last->is_ready && (gets_in_line || client->replies.pending > pending_before))
        end_later(&first, &sample, last);
    else
        end_now(&first, &sample);
}

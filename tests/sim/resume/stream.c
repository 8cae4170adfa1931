#include "tests/sim/resume/stream.h"

#include "common/memory.h"
#include "tests/sim/process.h"
#include "tests/sim/resume/deliveries.h"
#include "tests/sim/resume/subscriber.h"

/* How long a subscriber may take to notice that its node is no longer there. */
#define MAX_KEEPALIVE_US (2 * SECOND_US)

struct stream *stream_new(struct sim_subscriber *subscriber, struct worker *worker)
{
    struct sim *sim = subscriber->sim;
    struct stream *stream = NEW(struct stream);
    stream->id = sim->subscribers->streams.count;
    stream->subscriber = subscriber;
    stream->worker = worker;
    stream->latency_us = 1 + sim_random(sim, sim_chance(sim, 70) ? 200 : MAX_LATENCY_US);
    stream->window = sim_chance(sim, 50) ? sim_between(sim, 1, 8) : 1000;
    stream->sent = RING_OF(struct sent);
    stream->commands = RING_OF(struct sim_command);
    stream->left_us = stream->hang_up_us = NEVER;
    deliveries_init(stream);
    pointers_push(&sim->subscribers->streams, stream);
    pointers_push(&worker->streams, stream);
    return stream;
}

void stream_free(struct stream *stream)
{
    ring_fini(&stream->sent);
    ring_fini(&stream->commands);
    ring_fini(&stream->record.latest);
    free(stream);
}

static void on_timer(void *process)
{
    process_wake(process);
}

static void hang_up(struct stream *stream, uint64_t delay_us)
{
    struct sim *sim = stream->subscriber->sim;
    sim_trace(process_of(stream), "loses stream %zu, on which %zu of %zu replies were read",
              stream->id, stream->read, stream->sent.count);
    stream->left_us = sim->now_us;
    stream->hang_up_us = sim->now_us + stream->latency_us + delay_us;
    sim_schedule(sim, stream->latency_us + delay_us, on_timer, process_of(stream));
    subscriber_on_close(stream->subscriber);
}

static void read_next(struct stream *stream)
{
    struct sent sent = *(struct sent *)ring_at(&stream->sent, stream->read++);
    deliveries_on_read(stream, &sent);
    if (sent.kind == REPLY_END) {
        stream->was_read_out = true;
        hang_up(stream, stream->subscriber->close_delay_us);
    } else if (!sent.publication) {
        stream->subscriber->unconfirmed &= ~sent.topics;
    }
}

static void on_arrival(void *context)
{
    struct stream *stream = context;
    const struct sim_subscriber *subscriber = stream->subscriber;
    uint64_t now_us = subscriber->sim->now_us;
    while (stream_is_current(stream)) {
        struct sent *next = ring_at(&stream->sent, stream->acknowledged);
        if (stream->read < stream->acknowledged && subscriber->stalled_until_us <= now_us) {
            read_next(stream);
        } else if (next && next->sent_us + stream->latency_us <= now_us && !stream->is_broken &&
                   stream->acknowledged - stream->read < stream->window) {
            next->acknowledged_us = now_us;
            if (now_us > next->sent_us + MAX_LATENCY_US)
                stream->record.flowing_since_us = now_us;
            stream->acknowledged++;
        } else {
            return;
        }
    }
}

void stream_wake_reader(struct stream *stream, uint64_t delay_us)
{
    sim_schedule(stream->subscriber->sim, delay_us, on_arrival, stream);
}

void stream_send(struct stream *stream, struct sent sent)
{
    sent.sent_us = stream->subscriber->sim->now_us;
    const struct sent *last = ring_at(&stream->sent, stream->sent.count - 1);
    if (!last || last->sent_us < sent.sent_us)
        stream_wake_reader(stream, stream->latency_us);
    *(struct sent *)ring_push(&stream->sent) = sent;
}

void stream_command(struct stream *stream, struct sim_command command)
{
    struct sim *sim = stream->subscriber->sim;
    command.due_us = sim->now_us + stream->latency_us;
    *(struct sim_command *)ring_push(&stream->commands) = command;
    sim_schedule(sim, stream->latency_us, on_timer, process_of(stream));
}

/* The subscriber still reads what was acknowledged until `kept_us`, and loses the rest. */
static void leave(struct stream *stream, uint64_t kept_us, uint64_t unnoticed_us)
{
    stream->is_broken = true;
    while (stream_is_current(stream) && stream->read < stream->acknowledged &&
           ((struct sent *)ring_at(&stream->sent, stream->read))->acknowledged_us <= kept_us)
        read_next(stream);
    if (stream_is_current(stream))
        hang_up(stream, unnoticed_us);
}

/* As behind a proxy, which discards what it has acknowledged. It is never further behind than
 * resume-overlap, which is the documented limit. */
void subscriber_reset(struct sim_subscriber *subscriber)
{
    const struct sim *sim = subscriber->sim;
    uint64_t behind_us = sim->subscribers->settings.overlap_us - 2 * MAX_LATENCY_US;
    leave(subscriber->stream, sim->now_us - MIN(behind_us, sim->now_us), 0);
}

/* Nothing is discarded here. An idle connection shows no sign of the break, so its position would
 * go on past what was. */
void subscriber_vanish(struct sim_subscriber *subscriber, uint64_t unnoticed_us)
{
    leave(subscriber->stream, NEVER, unnoticed_us);
}

static void on_reset(void *context)
{
    struct stream *stream = context;
    if (stream_is_current(stream))
        subscriber_reset(stream->subscriber);
}

void stream_close(struct stream *stream)
{
    struct sim *sim = stream->subscriber->sim;
    stream->is_broken = true;
    sim_schedule(sim,
                 process_of(stream)->was_powered_off ? sim_random(sim, MAX_KEEPALIVE_US)
                                                     : stream->latency_us,
                 on_reset, stream);
}

#include <err.h>
#include <inttypes.h>

#include "common/memory.h"
#include "tests/bench/load/modes.h"
#include "tests/bench/load/nats_routes.h"
#include "tests/bench/load/publisher.h"
#include "tests/bench/load/subscriber.h"

/* No pipeline starts while a subscriber is this far behind, or behind by its share of the total. So
 * no server has cause to cut a subscriber off, and none gains by piling up what it cannot send. */
#define MAX_LAG_SIZE (4 * MIB)
#define MAX_TOTAL_LAG_SIZE (256 * MIB)

/* The first tenth of a timed run warms the server up. */
#define WARM_UP_DIVISOR 10

struct run {
    struct loop *loop;
    const struct options *options;
    struct traffic traffic;
    struct publisher *publishers;
    struct subscriber *subscribers;
    int64_t allowance; /* deliveries that no subscriber can be put over its limit by */
    size_t first_turn; /* publishers take turns at a scarce allowance */
    uint64_t end_ns;
};

static uint64_t greatest_lag(const struct run *run)
{
    uint64_t lag = 0;
    for (size_t i = 0; i < run->options->subscribers; i++)
        lag = MAX(lag, subscriber_lag(&run->subscribers[i]));
    return lag;
}

static bool claim_allowance(struct run *run)
{
    if (run->allowance <= 0) {
        size_t limit = MIN(MAX_LAG_SIZE, MAX_TOTAL_LAG_SIZE / run->options->subscribers);
        run->allowance = (int64_t)(limit / run->traffic.delivered.size + 1 - greatest_lag(run));
    }
    if (run->allowance <= 0)
        return false;
    run->allowance -= (int64_t)(run->options->pipeline * run->traffic.copies);
    return true;
}

/* At a fixed rate, pipelines are evenly spaced and go to the publishers in turn. */
static uint64_t planned_ns(const struct run *run, size_t publisher)
{
    const struct options *options = run->options;
    uint64_t earlier = run->publishers[publisher].pipelines_sent * options->clients + publisher;
    double seconds = (double)(earlier * options->pipeline) / (double)options->rate;
    return run->traffic.meter->started_ns + (uint64_t)(seconds * SECOND_NS);
}

/* Returns when to come back, if no input comes first. */
static uint64_t send_what_is_due(struct run *run, uint64_t now_ns)
{
    const struct options *options = run->options;
    uint64_t wake_ns = run->end_ns;
    for (size_t turn = 0; turn < options->clients; turn++) {
        size_t i = (run->first_turn + turn) % options->clients;
        if (run->publishers[i].connection.replies_due > 0)
            continue;
        uint64_t due_ns = options->rate ? planned_ns(run, i) : now_ns;
        if (due_ns > now_ns) {
            wake_ns = MIN(wake_ns, due_ns);
        } else if (claim_allowance(run)) {
            publisher_send(&run->publishers[i], options->from_actual_send ? loop_now_ns() : due_ns);
        } else {
            run->first_turn = i;
            break;
        }
    }
    return wake_ns;
}

static void turn(struct run *run, uint64_t deadline_ns)
{
    if (!loop_turn(run->loop, deadline_ns))
        errx(EXIT_FAILURE, "%zu replies and up to %" PRIu64 " messages a subscriber are lost",
             run->loop->replies_due, greatest_lag(run));
}

static void connect_all(struct run *run)
{
    for (size_t i = 0; i < run->options->clients; i++)
        publisher_init(&run->publishers[i], &run->traffic, i);
    for (size_t i = 0; i < run->options->subscribers; i++)
        subscriber_init(&run->subscribers[i], &run->traffic, i);
    loop_await_replies(run->loop);

    for (size_t i = 0; i < run->options->subscribers; i++)
        subscriber_subscribe(&run->subscribers[i]);
    loop_await_replies(run->loop);
    if (run->options->nats)
        nats_routes_await(run->loop);
}

static void publish_and_drain(struct run *run)
{
    uint64_t duration_ns = run->options->milliseconds * MILLISECOND_NS;
    uint64_t started_ns = run->traffic.meter->started_ns;
    run->end_ns = started_ns + duration_ns;
    if (run->options->rate)
        run->traffic.time_from_ns = started_ns + duration_ns / WARM_UP_DIVISOR;

    for (uint64_t now_ns = started_ns; now_ns < run->end_ns; now_ns = loop_now_ns())
        turn(run, send_what_is_due(run, now_ns));
    while (run->loop->replies_due > 0 || greatest_lag(run) > 0)
        turn(run, NEVER);
}

/* A repeat of the very last message would otherwise go unread. */
static void check_that_nothing_follows(struct run *run)
{
    for (size_t i = 0; i < run->options->subscribers; i++) {
        struct connection *connection = &run->subscribers[i].connection;
        run->loop->protocol->ping(connection_new_request(connection));
        connection_send(connection);
    }
    loop_await_replies(run->loop);
}

void publish_run(struct loop *loop, struct meter *meter, mode_callback *on_done)
{
    const struct options *options = loop->options;
    struct run run = {
        .loop = loop,
        .options = options,
        .publishers = memory_new_zeroed(options->clients, sizeof(struct publisher)),
        .subscribers = memory_new_zeroed(options->subscribers, sizeof(struct subscriber)),
    };
    traffic_init(&run.traffic, loop, meter);
    connect_all(&run);

    meter_start(meter, loop);
    publish_and_drain(&run);
    meter_stop(meter);
    check_that_nothing_follows(&run);
    on_done(loop, meter);

    for (size_t i = 0; i < options->clients; i++)
        publisher_fini(&run.publishers[i]);
    for (size_t i = 0; i < options->subscribers; i++)
        subscriber_fini(&run.subscribers[i]);
    free(run.publishers);
    free(run.subscribers);
    traffic_fini(&run.traffic);
}

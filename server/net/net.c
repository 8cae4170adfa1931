#include "server/net/net.h"

#include "common/memory.h"
#include "server/net/connection.h"
#include "server/net/eviction.h"

/* A write costs hundreds of times what an append does. So after a costly round of writes, the next
 * is held back by a multiple of what that one took, and each write carries more. */
#define LEAST_HOLD_US 200
#define MOST_HOLD_US (4 * MILLISECOND_US)
/* A cheap round of this size shows a stream, not a conversation, and such rounds begin
 * LEAST_HOLD_US apart. */
#define BUSY_ROUND_BYTES (4 * KIB)
/* So many replies in one turn show that clients are queueing, so a round counts as costly. */
#define BUSY_TURN_REPLIES 8
/* A round is cut into slices, so that replies and the bus never queue behind a long one. While
 * other threads have our batches there is a pause after each, in case they share our CPU. */
#define SLICE_US 200
#define SLICE_PAUSE_US 100
#define WATCH_MS 50
#define PULSE_MS 250
#define STALL_US SECOND_US

static struct connection *connection_of(struct list *link)
{
    return CONTAINER_OF(link, struct connection, link);
}

static void expect_pulse(struct net *net)
{
    net->pulse_due_us = net->loop->now_us + PULSE_MS * MILLISECOND_US + STALL_US;
}

void net_on_stall(struct net *net)
{
    expect_pulse(net);
    net->stalled_until_us = net->loop->now_us + STALL_US;
    LIST_FOR_EACH (link, &net->connections)
        connection_check_abandoned(connection_of(link));
}

static void on_pulse(uv_timer_t *timer)
{
    struct net *net = CONTAINER_OF(timer, struct net, pulse_timer);
    loop_read_clock(net->loop);
    net_check_stall(net);
    expect_pulse(net);
}

static bool has_pushes(const struct net *net)
{
    return !list_is_empty(&net->round) || !list_is_empty(&net->pushes);
}

void net_init(struct net *net)
{
    net->scratch = memory_new(NET_READ_SIZE);
    net->sealed_scratch = memory_new(NET_READ_SIZE);
    list_init(&net->connections);
    list_init(&net->resumed);
    list_init(&net->replies);
    list_init(&net->pushes);
    list_init(&net->round);
    list_init(&net->watched);
    eviction_add(net->eviction, net);

    hold_init(&net->hold, net->loop);
    uv_timer_init(&net->loop->uv, &net->watch_timer);
    uv_timer_init(&net->loop->uv, &net->pulse_timer);
    uv_timer_start(&net->pulse_timer, on_pulse, 0, PULSE_MS);
    net->pulse_due_us = UINT64_MAX;
}

void net_close(struct net *net)
{
    CHECK(list_is_empty(&net->connections));
    hold_close(&net->hold);
    uv_close((uv_handle_t *)&net->watch_timer, NULL);
    uv_close((uv_handle_t *)&net->pulse_timer, NULL);
    free(net->scratch);
    free(net->sealed_scratch);
}

void net_run_resumed(struct net *net)
{
    net_check_stall(net);
    struct list resumed;
    list_init(&resumed);
    list_splice(&resumed, &net->resumed);
    for (struct list *link; (link = list_pop(&resumed));)
        connection_on_resumed(CONTAINER_OF(link, struct connection, resume_link));
}

static bool write_next(struct list *queue)
{
    struct list *link = list_pop(queue);
    if (link)
        connection_write(CONTAINER_OF(link, struct connection, write_link));
    return link != NULL;
}

void net_write_replies(struct net *net)
{
    size_t count = 0;
    while (write_next(&net->replies))
        count++;
    net->was_busy |= count >= BUSY_TURN_REPLIES;
}

/* Each worker has a part of the subscribers and of the input. So that they write as often as a
 * single one would, a round counts as that many times as long, and a slice is that much shorter. */
static size_t worker_count(const struct net *net)
{
    return net->budget->stats->count;
}

static uint64_t hold_after_round_us(const struct net *net)
{
    uint64_t hold_us = net->hold_factor * net->round_cost_us * worker_count(net);
    if (hold_us >= LEAST_HOLD_US && net->round_writes > 1)
        return MIN(hold_us, MOST_HOLD_US);
    if (net->was_busy && net->round_writes > 1)
        return net->hold_factor * LEAST_HOLD_US;
    return net->round_bytes >= BUSY_ROUND_BYTES
               ? LEAST_HOLD_US - MIN(net->round_cost_us, LEAST_HOLD_US)
               : 0;
}

void net_write_pushes(struct net *net, bool should_give_way)
{
    if (!has_pushes(net))
        return;
    uint64_t started_us = loop_read_clock(net->loop);
    if (hold_wait(&net->hold))
        return;
    if (list_is_empty(&net->round)) {
        list_splice(&net->round, &net->pushes);
        net->round_cost_us = net->round_writes = net->round_bytes = 0;
    }

    uint64_t slice_us = SLICE_US / worker_count(net);
    uint64_t bytes_before = stats_get(net->stats, STAT_BYTES_OUT);
    for (; net->loop->now_us - started_us < slice_us && write_next(&net->round);
         net->round_writes++)
        loop_read_clock(net->loop);
    net->round_cost_us += net->loop->now_us - started_us;
    net->round_bytes += stats_get(net->stats, STAT_BYTES_OUT) - bytes_before;
    if (list_is_empty(&net->round)) {
        net->hold.until_us = net->loop->now_us + hold_after_round_us(net);
        net->was_busy = false;
    } else if (should_give_way) {
        net->hold.until_us = net->loop->now_us + SLICE_PAUSE_US;
    }
}

bool net_has_work(const struct net *net)
{
    return !list_is_empty(&net->resumed) || !list_is_empty(&net->replies) ||
           (has_pushes(net) && !hold_is_on(&net->hold));
}

void net_check_memory(struct net *net)
{
    /* Reading the other workers' figures is costly, and the end of the turn does it anyway. */
    const struct budget *budget = net->budget;
    int64_t own = (int64_t)stats_get(net->stats, STAT_CLIENT_MEMORY);
    if (own < (int64_t)(budget->limit / 8 / worker_count(net)) || !budget_is_exceeded(budget))
        return;
    eviction_start(net->eviction, net);
    /* One batch can fill any number of outboxes before the other workers have been asked. */
    if (budget_used(budget) > budget->limit + budget->limit / 8 &&
        own > (int64_t)(budget->limit / 2 / worker_count(net)))
        net_evict(net, net_write_all_and_measure(net));
}

size_t net_write_all_and_measure(struct net *net)
{
    while (write_next(&net->replies) || write_next(&net->round) || write_next(&net->pushes))
        continue;
    size_t largest = 0;
    LIST_FOR_EACH (link, &net->connections)
        largest = MAX(largest, connection_memory(connection_of(link)));
    return largest;
}

void net_evict(struct net *net, size_t largest)
{
    /* Those nearly as large go in the same pass, or evicting thousands would be quadratic. */
    LIST_FOR_EACH (link, &net->connections)
        if (connection_memory(connection_of(link)) > largest - largest / 64 - 1 &&
            budget_is_exceeded(net->budget))
            connection_cut(connection_of(link), STAT_CUT_MEMORY);
}

static void on_watch_timer(uv_timer_t *timer)
{
    struct net *net = CONTAINER_OF(timer, struct net, watch_timer);
    loop_read_clock(net->loop);
    LIST_FOR_EACH (link, &net->watched)
        connection_on_watch(CONTAINER_OF(link, struct connection, watch_link));
    if (list_is_empty(&net->watched))
        uv_timer_stop(timer);
}

void net_watch(struct net *net, struct connection *connection)
{
    if (!list_is_linked(&connection->watch_link))
        list_append(&net->watched, &connection->watch_link);
    if (!uv_is_active((uv_handle_t *)&net->watch_timer))
        uv_timer_start(&net->watch_timer, on_watch_timer, WATCH_MS, WATCH_MS);
}

#include "tests/sim/store/network.h"

#include "common/memory.h"

#define REVIEW_US (20 * MILLISECOND_US)
#define MAX_STRAGGLE_US (1500 * MILLISECOND_US)

/* One process's side of a connection. */
struct end {
    struct process *process;
    struct end *other;
    enum peer_state state; /* of the other, as it has been told */
    uint64_t notice_us;    /* when it is told of the connection's latest change */
    uint64_t give_up_us;
    uint64_t last_arrival_us[LANE_COUNT]; /* of what it sends */
    struct list held;                     /* by a cut, on the way here */
};

/* An unbroken session between two processes. */
struct connection {
    struct list link;
    uint64_t peer; /* what each calls the other */
    bool is_sound;
    struct end ends[2];
};

struct network {
    struct world *world;
    struct timer review;
    struct list connections;
    struct list ended;
    uint64_t last_peer;
};

struct packet {
    struct timer timer;
    struct task task;
    struct end *to;
    uint64_t peer;
    enum unicast_lane lane;
    bool is_reliable;
    struct blob *message; /* NULL for news of the peer */
    enum peer_state state;
};

static struct connection *connection_of(struct list *link)
{
    return CONTAINER_OF(link, struct connection, link);
}

static void packet_free(struct packet *packet)
{
    blob_unref(packet->message);
    free(packet);
}

static void on_packet(struct task *task)
{
    struct packet *packet = CONTAINER_OF(task, struct packet, task);
    struct process *process = packet->to->process;
    struct cluster_peer_callbacks callbacks = wiring_peer_callbacks(&process->wiring);
    if (!process->is_dead && packet->message)
        callbacks.on_unicast(callbacks.context, packet->peer, packet->lane, packet->message);
    else if (!process->is_dead)
        callbacks.on_peer(callbacks.context, packet->peer, packet->state);
    packet_free(packet);
}

static bool is_over(const struct end *end)
{
    return end->state == PEER_GONE || end->process->is_dead;
}

static void hand_over(struct packet *packet)
{
    thread_post(&packet->to->process->threads[THREAD_TRACKER].is, &packet->task, on_packet);
}

static bool is_cut(const struct process *from, const struct process *to)
{
    return from->host->unreachable & to->host->bit;
}

static void on_arrival(struct timer *timer)
{
    struct packet *packet = CONTAINER_OF(timer, struct packet, timer);
    struct end *to = packet->to;
    bool is_held = is_cut(to->other->process, to->process) ||
                   (packet->is_reliable && !list_is_empty(&to->held));
    if (is_over(to) || (is_held && !packet->is_reliable))
        packet_free(packet);
    else if (is_held)
        list_append(&to->held, &packet->task.link);
    else
        hand_over(packet);
}

static void transmit(struct end *from, struct packet contents)
{
    struct world *world = from->process->host->world;
    struct packet *packet = memory_new(sizeof(*packet));
    uint64_t due_us = world->now_us + world_random(world, world->climate.latency_us);
    *packet = contents;
    blob_ref(packet->message);
    if (packet->is_reliable || !world_chance(world, world->climate.straggle_percent))
        due_us = from->last_arrival_us[packet->lane] =
            MAX(due_us, from->last_arrival_us[packet->lane]);
    else
        due_us += world_random(world, MAX_STRAGGLE_US >> world_random(world, 6));
    timer_init(&packet->timer, on_arrival);
    timer_set(world, &packet->timer, due_us);
}

/* NULL if it is no party to the connection, or has given it up. */
static struct end *find_end(struct connection *connection, const struct process *process)
{
    struct end *end = &connection->ends[connection->ends[1].process == process];
    return end->process == process && !is_over(end) ? end : NULL;
}

void network_send(struct process *process, uint64_t peer, enum unicast_lane lane,
                  struct blob *message)
{
    struct world *world = process->host->world;
    const struct climate *climate = &world->climate;
    struct end *from = NULL;
    LIST_FOR_EACH (link, &world->network->connections)
        if (connection_of(link)->peer == peer)
            from = find_end(connection_of(link), process);
    if (!from)
        return;
    struct packet packet = {.to = from->other, .peer = peer, .lane = lane, .message = message};
    packet.is_reliable =
        lane == LANE_REQUESTS ||
        climate->drop_percent + climate->repeat_percent + climate->straggle_percent == 0;
    if (packet.is_reliable || !world_chance(world, climate->drop_percent))
        transmit(from, packet);
    if (!packet.is_reliable && world_chance(world, climate->repeat_percent))
        transmit(from, packet);
}

static void tell(const struct connection *connection, struct end *end, enum peer_state state)
{
    static const char *const words[] = {"present", "absent", "gone"};
    if (end->state == state)
        return;
    host_trace(end->process->host, "finds %s %s", end->other->process->host->name, words[state]);
    end->state = state;
    struct packet *news = NEW(struct packet);
    *news = (struct packet){.to = end, .peer = connection->peer, .state = state};
    hand_over(news);
}

static bool can_talk(const struct process *a, const struct process *b)
{
    return !a->is_dead && !b->is_dead && !is_cut(a, b) && !is_cut(b, a) &&
           MAX(a->frozen_until_us, b->frozen_until_us) <= a->host->world->now_us;
}

static void schedule_news(struct world *world, struct connection *connection)
{
    for (struct end *end = connection->ends; end < connection->ends + 2; end++) {
        uint64_t notice_us = connection->is_sound ? 2 * REVIEW_US : world->climate.notice_us;
        end->notice_us = world->now_us + world_random(world, notice_us);
        end->give_up_us = end->notice_us + world_random(world, 4 * world->climate.notice_us);
    }
}

static void release_held(struct end *end)
{
    if (!is_over(end) && is_cut(end->other->process, end->process))
        return;
    for (struct list *link; (link = list_pop(&end->held));)
        (is_over(end) ? packet_free : hand_over)(CONTAINER_OF(link, struct packet, task.link));
}

static void review_end(struct world *world, const struct connection *connection, struct end *end)
{
    bool hears_of_end =
        end->other->state == PEER_GONE && can_talk(end->process, end->other->process);
    if (!is_over(end) &&
        (hears_of_end || (!connection->is_sound && world->now_us >= end->give_up_us)))
        tell(connection, end, PEER_GONE);
    else if (!is_over(end) && world->now_us >= end->notice_us)
        tell(connection, end, connection->is_sound ? PEER_PRESENT : PEER_ABSENT);
    release_held(end);
}

static void review(struct network *network, struct connection *connection)
{
    struct end *ends = connection->ends;
    bool is_sound =
        !is_over(&ends[0]) && !is_over(&ends[1]) && can_talk(ends[0].process, ends[1].process);
    if (is_sound != connection->is_sound) {
        connection->is_sound = is_sound;
        schedule_news(network->world, connection);
    }
    review_end(network->world, connection, &ends[0]);
    review_end(network->world, connection, &ends[1]);
    if (!is_over(&ends[0]) || !is_over(&ends[1]))
        return;
    list_remove(&connection->link);
    list_append(&network->ended, &connection->link);
}

static void open_connection(struct network *network, struct process *a, struct process *b)
{
    struct connection *connection = NEW(struct connection);
    struct end *ends = connection->ends;
    connection->peer = ++network->last_peer;
    connection->is_sound = true;
    ends[0] = (struct end){.process = a, .other = &ends[1], .state = PEER_ABSENT};
    ends[1] = (struct end){.process = b, .other = &ends[0], .state = PEER_ABSENT};
    list_init(&ends[0].held);
    list_init(&ends[1].held);
    schedule_news(network->world, connection);
    list_append(&network->connections, &connection->link);
}

static void on_review(struct timer *timer)
{
    struct network *network = CONTAINER_OF(timer, struct network, review);
    struct world *world = network->world;
    host_set connected[HOST_COUNT] = {0};
    LIST_FOR_EACH (link, &network->connections) {
        const struct end *ends = connection_of(link)->ends;
        review(network, connection_of(link));
        if (!ends[0].process->is_dead && !ends[1].process->is_dead)
            connected[ends[0].process->host - world->hosts] |= ends[1].process->host->bit;
    }
    FOR_EACH_HOST (a, world, ALL_HOSTS)
        FOR_EACH_HOST (b, world, a->process ? (a->bit - 1) & ~connected[a - world->hosts] : 0)
            if (b->process && can_talk(a->process, b->process))
                open_connection(network, a->process, b->process);
    timer_set(world, timer, world->now_us + REVIEW_US);
}

bool network_has_met_all(const struct process *process)
{
    struct world *world = process->host->world;
    host_set met = process->host->bit;
    LIST_FOR_EACH (link, &world->network->connections) {
        const struct end *end = find_end(connection_of(link), process);
        if (end && end->state == PEER_PRESENT && !end->other->process->is_dead)
            met |= end->other->process->host->bit;
    }
    FOR_EACH_HOST (host, world, ~met)
        if (host->process && can_talk(process, host->process))
            return false;
    /* The news must also have been taken in. */
    return list_is_empty(&process->threads[THREAD_TRACKER].is.tasks);
}

void network_say_goodbye(struct process *process)
{
    struct world *world = process->host->world;
    LIST_FOR_EACH (link, &world->network->connections) {
        struct end *end = find_end(connection_of(link), process);
        if (!end || is_cut(process, end->other->process))
            continue;
        connection_of(link)->is_sound = false;
        end->other->notice_us = end->other->give_up_us = world->now_us + world->climate.latency_us;
    }
}

struct network *network_new(struct world *world)
{
    struct network *network = NEW(struct network);
    network->world = world;
    list_init(&network->connections);
    list_init(&network->ended);
    timer_init(&network->review, on_review);
    timer_set(world, &network->review, 0);
    return network;
}

void network_free(struct network *network)
{
    world_run_for(network->world, 2 * MAX_STRAGGLE_US);
    CHECK(list_is_empty(&network->connections));
    list_remove(&network->review.link);
    for (struct list *link; (link = list_pop(&network->ended));)
        free(connection_of(link));
    free(network);
}

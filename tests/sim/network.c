#include "tests/sim/network.h"

#include "common/memory.h"
#include "tests/sim/process.h"

#define QUEUE_FRAMES 16
/* What the kernel takes beyond NNG's queue while nobody reads: whichever is reached first. */
#define SOCKET_FRAMES 48
#define SOCKET_BYTES (4 * MIB)
#define FRAME_COST_US 25
#define BYTES_PER_US 1000
#define LEAST_DELAY_US 100
#define LEAST_BACKOFF_US (200 * MILLISECOND_US)

struct packet {
    void (*arrive)(struct link *link, struct blob *frame);
    struct blob *frame;
    uint64_t departs_us;
    uint64_t arrives_us;
};

/* One direction of a connection. The way back carries only the news that it is up or down. */
struct lane {
    struct list stall;
    struct link *link;
    struct ring packets;
    uint64_t busy_until_us;
    bool was_cut; /* when it stalled, as opposed to its receiver being frozen */
};

struct link {
    uint64_t id;
    uint64_t pipe;
    enum link_kind kind;
    struct process *from;
    struct process *to; /* NULL until accepted */
    struct address address;
    enum node node; /* whose address that is or was */
    bool is_up;
    bool is_hung_up;
    bool is_forgotten; /* by a firewall on the way, so that nothing moves and neither end is told */
    bool is_accepted;  /* and the pipe has not closed since */
    struct lane out;
    struct lane back;
};

static struct sim_route *route_of(const struct link *link)
{
    return sim_route(link->from->sim, link->from->node, link->node);
}

static struct process *listener_of(const struct link *link)
{
    struct process *process = link->from->sim->hosts[link->node].process;
    bool listens = process && process->is_running;
    return listens && address_equal(&process->address, &link->address) ? process : NULL;
}

bool network_is_silent(const struct sim *sim, const struct address *address)
{
    const struct process *process;
    for (size_t i = sim->processes.count; (process = pointers_at(&sim->processes, i - 1)); i--)
        if (address_equal(&process->address, address))
            return process->was_powered_off;
    return false;
}

static bool is_stalled(const struct lane *lane)
{
    const struct link *link = lane->link;
    const struct process *receiver = link->from;
    if (lane == &link->out)
        receiver = link->to ? link->to : listener_of(link);
    return link->is_forgotten || route_of(link)->is_cut || (receiver && receiver->is_frozen);
}

static void on_lane_due(void *subject)
{
    struct lane *lane = subject;
    struct sim *sim = lane->link->from->sim;
    if (is_stalled(lane)) {
        lane->was_cut = route_of(lane->link)->is_cut;
        list_append(&sim->stalled_lanes, &lane->stall);
        return;
    }
    struct packet packet = *(struct packet *)ring_at(&lane->packets, 0);
    ring_pop(&lane->packets);
    const struct packet *next = ring_at(&lane->packets, 0);
    if (next)
        sim_schedule(sim, MAX(next->arrives_us, sim->now_us + 1) - sim->now_us, on_lane_due, lane);
    packet.arrive(lane->link, packet.frame);
    blob_unref(packet.frame);
}

static void post(struct lane *lane, void (*arrive)(struct link *, struct blob *),
                 struct blob *frame)
{
    struct sim *sim = lane->link->from->sim;
    uint64_t delay_us = LEAST_DELAY_US + route_of(lane->link)->delay_us;
    lane->busy_until_us = MAX(lane->busy_until_us, sim->now_us) + FRAME_COST_US +
                          (frame ? frame->bytes.size / BYTES_PER_US : 0);
    struct packet packet = {arrive, frame ? blob_ref(frame) : NULL, lane->busy_until_us,
                            lane->busy_until_us + delay_us - sim_random(sim, delay_us / 2)};
    *(struct packet *)ring_push(&lane->packets) = packet;
    if (lane->packets.count == 1)
        sim_schedule(sim, packet.arrives_us - sim->now_us, on_lane_due, lane);
}

void network_resume(struct sim *sim)
{
    LIST_FOR_EACH (stall, &sim->stalled_lanes) {
        struct lane *lane = CONTAINER_OF(stall, struct lane, stall);
        if (is_stalled(lane))
            continue;
        list_remove(stall);
        /* TCP backs off: the longer it has failed, the longer until it tries again. */
        const struct packet *first = ring_at(&lane->packets, 0);
        uint64_t backoff_us = MAX(LEAST_BACKOFF_US, sim->now_us - first->arrives_us);
        sim_schedule(sim, sim_random(sim, lane->was_cut ? backoff_us : MILLISECOND_US), on_lane_due,
                     lane);
    }
}

static bool is_held_up(const struct lane *lane, uint64_t now_us)
{
    const struct packet *packet;
    for (size_t i = 0; (packet = ring_at(&lane->packets, i)); i++)
        if (packet->arrives_us < now_us || packet->arrives_us > now_us + MILLISECOND_US)
            return true;
    return false;
}

bool network_is_clear(const struct process *process)
{
    const struct link *link;
    for (size_t i = 0; (link = pointers_at(&process->links, i)); i++)
        if (link->is_forgotten || is_held_up(&link->out, process->sim->now_us) ||
            is_held_up(&link->back, process->sim->now_us))
            return false;
    return true;
}

static void arrive_up(struct link *link, struct blob *frame UNUSED)
{
    link->is_up = true;
    if (!link->is_hung_up && link->from->cluster) {
        struct address local = link->from->address;
        local.port = (uint16_t)(32768 + link->pipe % 16384);
        cluster_on_link_up(link->from->cluster, link->id, &local, process_wake(link->from));
    }
}

static void arrive_down(struct link *link, struct blob *frame UNUSED)
{
    link->is_up = false;
    if (!link->is_hung_up && link->from->cluster)
        cluster_on_link_down(link->from->cluster, link->id, link->to ? LINK_CLOSED : LINK_REFUSED,
                             process_wake(link->from));
}

static void arrive_open(struct link *link, struct blob *frame UNUSED)
{
    if (link->is_hung_up || network_is_silent(link->from->sim, &link->address))
        return;
    link->to = listener_of(link);
    link->is_accepted = link->to != NULL;
    post(&link->back, link->to ? arrive_up : arrive_down, NULL);
    if (link->to && link->to->cluster)
        cluster_on_pipe_open(link->to->cluster, link->pipe, &link->from->address,
                             process_wake(link->to));
}

static void arrive_close(struct link *link, struct blob *frame UNUSED)
{
    if (link->is_accepted && link->to->cluster)
        cluster_on_pipe_closed(link->to->cluster, link->pipe);
    link->is_accepted = false;
}

static void arrive_frame(struct link *link, struct blob *frame)
{
    if (!link->is_accepted)
        return;
    if (!link->to->cluster) {
        pointers_push(&link->to->sim->overheard, blob_ref(frame));
        return;
    }
    if (!link->from->cluster)
        link->to->sim->last_words_us = link->to->sim->now_us;
    process_trace_frame(link->to, link->from, link->kind, frame->bytes);
    cluster_on_frame(link->to->cluster, link->pipe, frame->bytes, process_wake(link->to));
}

static void arrive_nothing(struct link *link UNUSED, struct blob *frame UNUSED)
{
}

struct link *network_dial(struct process *from, uint64_t id, enum link_kind kind,
                          const struct address *address)
{
    struct sim *sim = from->sim;
    struct link *link = NEW(struct link);
    *link = (struct link){
        .id = id,
        .pipe = sim->links.count + 1,
        .kind = kind,
        .from = from,
        .address = *address,
        .node = process_node_at(address),
        .out = {.link = link, .packets = RING_OF(struct packet)},
        .back = {.link = link, .packets = RING_OF(struct packet)},
    };
    pointers_push(&sim->links, link);
    pointers_push(&from->links, link);
    sim->dials_to_stranger += link->node == NODE_STRANGER;
    post(&link->out, arrive_open, NULL);
    return link;
}

/* How many of the first packets have left the sender's process. */
static size_t count_in_kernel(const struct lane *lane, uint64_t now_us)
{
    bool is_filling = is_stalled(lane);
    size_t count = 0;
    size_t bytes = 0;
    for (const struct packet *packet; (packet = ring_at(&lane->packets, count)); count++) {
        bytes += packet->frame ? packet->frame->bytes.size : 0;
        if (packet->departs_us > now_us ||
            (is_filling && (count >= SOCKET_FRAMES || bytes > SOCKET_BYTES)))
            break;
    }
    return count;
}

static bool is_queue_full(const struct lane *lane, uint64_t now_us)
{
    return lane->packets.count >= QUEUE_FRAMES &&
           lane->packets.count - count_in_kernel(lane, now_us) >= QUEUE_FRAMES;
}

void network_send(struct link *link, struct blob *frame)
{
    struct sim *sim = link->from->sim;
    struct sim_route *route = route_of(link);
    if (!link->is_up)
        return;
    if (sim->is_recording)
        *(struct recorded_frame *)ring_push(&sim->recording) =
            (struct recorded_frame){link->from->node, blob_ref(frame)};
    if (route->drop_next > 0 || sim_chance(sim, route->drop_percent) ||
        is_queue_full(&link->out, sim->now_us)) {
        route->drop_next -= route->drop_next > 0;
        sim_trace(link->from, "loses a frame for %s", link->to->name);
        return;
    }
    post(&link->out, arrive_frame, frame);
    if (sim_chance(sim, route->repeat_percent)) {
        struct ring *packets = &link->out.packets;
        const struct packet *earlier = ring_at(packets, sim_random(sim, packets->count));
        post(&link->out, arrive_frame, earlier->frame ? earlier->frame : frame);
    }
}

bool network_is_open(const struct link *link)
{
    return link->is_accepted;
}

static void hang_up(struct link *link)
{
    struct packet *packet;
    for (size_t i = count_in_kernel(&link->out, link->from->sim->now_us);
         (packet = ring_at(&link->out.packets, i)); i++)
        if (packet->frame)
            packet->arrive = arrive_nothing;
    link->is_forgotten |= link->from->was_powered_off;
    link->is_hung_up = true;
    pointers_remove(&link->from->links, link);
    post(&link->out, arrive_close, NULL);
}

static void refuse(struct link *link)
{
    if (link->is_accepted)
        post(&link->back, arrive_down, NULL);
    link->is_accepted = false;
}

void network_unplug(struct process *process)
{
    struct link *link;
    while ((link = pointers_at(&process->links, 0)))
        hang_up(link);
    for (size_t i = 0; (link = pointers_at(&process->sim->links, i)); i++) {
        if (link->to != process)
            continue;
        link->is_forgotten |= process->was_powered_off;
        refuse(link);
    }
}

static struct link *find_open_link(struct sim *sim, enum node from, enum node to,
                                   enum link_kind kind)
{
    struct link *link;
    for (size_t i = 0; (link = pointers_at(&sim->hosts[from].process->links, i)); i++)
        if (link->node == to && link->kind == kind && link->is_accepted)
            break;
    return link;
}

void sim_reset_link(struct sim *sim, enum node from, enum node to, enum link_kind kind)
{
    struct link *link = find_open_link(sim, from, to, kind);
    if (!link)
        return;
    sim_trace(link->from, "has a link to %s reset", link->to->name);
    post(&link->out, arrive_close, NULL);
    post(&link->back, arrive_down, NULL);
}

void sim_forget_link(struct sim *sim, enum node from, enum node to, enum link_kind kind)
{
    struct link *link = find_open_link(sim, from, to, kind);
    if (!link)
        return;
    sim_trace(link->from, "has a link to %s forgotten", link->to->name);
    link->is_forgotten = true;
}

static struct link *find_link(const struct process *process, uint64_t id)
{
    struct link *link;
    for (size_t i = 0; (link = pointers_at(&process->links, i)) && link->id != id;)
        i++;
    CHECK(link);
    return link;
}

static void on_dial(void *context, uint64_t id, enum link_kind kind, const struct address *address)
{
    network_dial(context, id, kind, address);
}

static void on_hang_up(void *context, uint64_t id)
{
    hang_up(find_link(context, id));
}

static void on_send(void *context, uint64_t id, struct slice bytes)
{
    struct link *link = find_link(context, id);
    CHECK(link->kind == LINK_DIRECT);
    struct blob *frame = blob_copy(bytes);
    network_send(link, frame);
    blob_unref(frame);
}

static void on_broadcast(void *context, struct slice bytes)
{
    const struct process *process = context;
    struct blob *frame = blob_copy(bytes);
    struct link *link;
    for (size_t i = 0; (link = pointers_at(&process->links, i)); i++)
        if (link->kind == LINK_BROADCAST)
            network_send(link, frame);
    blob_unref(frame);
}

static void on_close_pipe(void *context, uint64_t pipe)
{
    const struct process *process = context;
    refuse(pointers_at(&process->sim->links, pipe - 1));
}

struct cluster_network network_for(struct process *process)
{
    return (struct cluster_network){process, on_dial,      on_hang_up,
                                    on_send, on_broadcast, on_close_pipe};
}

static void lane_fini(struct lane *lane)
{
    for (const struct packet *packet; (packet = ring_at(&lane->packets, 0));
         ring_pop(&lane->packets))
        blob_unref(packet->frame);
    ring_fini(&lane->packets);
}

void network_fini(struct sim *sim)
{
    struct link *link;
    for (size_t i = 0; (link = pointers_at(&sim->links, i)); i++) {
        lane_fini(&link->out);
        lane_fini(&link->back);
        free(link);
    }
    for (size_t i = 0; i < sim->recording.count; i++)
        blob_unref(((struct recorded_frame *)ring_at(&sim->recording, i))->frame);
    for (size_t i = 0; i < sim->overheard.count; i++)
        blob_unref(pointers_at(&sim->overheard, i));
    ring_fini(&sim->links);
    ring_fini(&sim->recording);
    ring_fini(&sim->overheard);
}

#include "cluster/cluster.h"

#include <errno.h>

#include "cluster/departures.h"
#include "cluster/handshake.h"
#include "cluster/members.h"
#include "cluster/progress.h"
#include "cluster/receiver.h"
#include "cluster/reliable.h"
#include "cluster/seeds.h"
#include "cluster/send_log.h"
#include "cluster/unicast.h"
#include "cluster/update.h"
#include "common/memory.h"

/* A node that has found nobody, or only others that are starting, gives the rest of the cluster
 * time to dial it. */
#define LONE_JOIN_US (2 * REDIAL_US + 100 * MILLISECOND_US)
#define MAX_FLUSH_US (5 * SECOND_US)
#define MAX_PARTING_US SECOND_US

struct cluster *cluster_new(const struct cluster_options *options, uint64_t now_us)
{
    struct cluster *cluster = NEW(struct cluster);
    cluster->options = *options;
    /* So that no uptime is zero, which in a frame means "never". */
    cluster->started_us = now_us - 1;
    cluster->now_us = now_us;
    cluster->status.incarnation = handshake_new_challenge(cluster);
    list_init(&cluster->pipes);
    list_init(&cluster->seeds);
    members_init(cluster);
    send_log_init(&cluster->send_log);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    members_fini(cluster);
    seeds_fini(cluster);
    pipes_fini(cluster);
    send_log_fini(&cluster->send_log);
    update_free_scratch(cluster);
    free(cluster);
}

uint64_t cluster_tick_us(const struct cluster *cluster)
{
    return MIN(cluster->options.member_timeout_us / 20, 50 * MILLISECOND_US);
}

static void set_time(struct cluster *cluster, uint64_t now_us)
{
    CHECK(now_us >= cluster->now_us);
    /* We are called every tick, so a much longer step means that we were stalled. */
    cluster->awake_us += MIN(now_us - cluster->now_us, 3 * cluster_tick_us(cluster));
    uint64_t last_us = cluster->now_us;
    cluster->now_us = now_us;
    if (now_us - last_us >= MAX_JOIN_US)
        seeds_on_stall(cluster, last_us);
}

void cluster_set_seeds(struct cluster *cluster, const struct address *seeds, size_t count,
                       bool complete)
{
    cluster->seeds_are_complete = complete;
    seeds_replace(cluster, seeds, count);
    seeds_tick(cluster);
}

void cluster_send_batch(struct cluster *cluster, struct blob *batch, void *token, uint64_t now_us)
{
    CHECK(cluster->phase < PHASE_FLUSHING);
    set_time(cluster, now_us);
    send_log_append(cluster, batch, token);
}

void cluster_answer(struct cluster *cluster, struct cluster_batch_id id, struct slice answer)
{
    struct member *member = members_find(cluster, id.origin);
    if (member && member->epoch == id.epoch)
        receiver_on_answer(cluster, member, id, answer);
}

void cluster_on_link_up(struct cluster *cluster, uint64_t link, const struct address *local,
                        uint64_t now_us)
{
    set_time(cluster, now_us);
    handshake_on_link_up(cluster, link, local);
    seeds_on_link_up(cluster, link, local);
}

void cluster_on_link_down(struct cluster *cluster, uint64_t link, enum link_failure failure,
                          uint64_t now_us)
{
    set_time(cluster, now_us);
    handshake_on_link_down(cluster, link, failure);
    seeds_on_link_down(cluster, link, failure);
}

void cluster_on_pipe_open(struct cluster *cluster, uint64_t pipe, const struct address *remote,
                          uint64_t now_us)
{
    set_time(cluster, now_us);
    pipes_add(cluster, pipe, remote);
}

void cluster_on_pipe_closed(struct cluster *cluster, uint64_t pipe)
{
    struct pipe *known = pipes_find(cluster, pipe);
    if (known)
        pipes_forget(known);
}

static int receive(struct cluster *cluster, struct pipe *pipe, struct slice frame)
{
    int result = wire_kind_of(frame);
    if (result == WIRE_HELLO) {
        struct wire_hello hello;
        result = wire_decode_hello(&hello, frame, cluster->options.secret);
        if (result == -EACCES && cluster->options.spare_secret.size > 0)
            result = wire_decode_hello(&hello, frame, cluster->options.spare_secret);
        if (result == 0)
            handshake_on_hello(cluster, pipe, &hello);
        else if (result == -EACCES)
            seeds_on_wrong_secret(cluster);
    } else if (result == WIRE_UPDATE) {
        struct wire_update update;
        result = wire_decode_update(&update, frame);
        /* A new broadcast link carries updates before the hello that proves it. */
        if (result == 0 && pipe->member)
            update_receive(cluster, pipe->member, pipe->kind, &update);
    }
    return MIN(result, 0);
}

void cluster_on_frame(struct cluster *cluster, uint64_t pipe, struct slice frame, uint64_t now_us)
{
    set_time(cluster, now_us);
    struct pipe *known = pipes_find(cluster, pipe);
    if (!known)
        return;
    cluster->status.frames_received++;
    int result = receive(cluster, known, frame);
    if (result == 0)
        return;

    struct log *log = cluster->options.log;
    if (result == -EACCES)
        log_warning(log, "refusing a node at %s: its cluster-secret differs", known->remote.host);
    else if (result == -EPROTONOSUPPORT)
        log_warning(log, "refusing a node at %s: it speaks bus version %u, and this node speaks %d",
                    known->remote.host, (uint8_t)frame.data[0], WIRE_VERSION);
    else
        log_warning(log, "refusing a malformed bus frame from %s", known->remote.host);
    cluster->status.frames_refused++;
    pipes_close(cluster, known);
}

static void tick(struct cluster *cluster)
{
    cluster->ticked_at = cluster->awake_us;
    members_remove_absent(cluster);
    LIST_FOR_EACH (link, &cluster->members) {
        struct member *member = member_of(link);
        handshake_tick(cluster, member);
        reliable_tick(cluster, &member->answers);
        for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
            reliable_tick(cluster, &member->unicasts[lane]);
        member->is_header_due |= cluster->phase == PHASE_PARTING;
    }
    seeds_tick(cluster);
    pipes_tick(cluster);
}

/* Whether the member still keeps us in the present phase. */
static bool is_holding_us(const struct cluster *cluster, const struct member *member)
{
    if (member->is_dead)
        return false;
    switch (cluster->phase) {
    case PHASE_JOINING:
        return !member->has_welcomed || member->progress.state != MEMBER_IN_STEP;
    case PHASE_FLUSHING:
        return (member->progress.acked < cluster->send_log.journal.head ||
                reliable_backlog(&member->unicasts[LANE_REQUESTS]) > 0) &&
               (member->links.stage > LINKS_DIALING ||
                awake_since(cluster, member->heard_at) < cluster->options.member_timeout_us);
    default:
        /* It acknowledges a goodbye by closing our links. */
        return member_is_linked(member);
    }
}

/* To serve alone beside a seed that refuses us would split the cluster, so joining starts over. */
static void wait_while_refused(struct cluster *cluster)
{
    bool is_alone = cluster->phase == PHASE_JOINING && members_count_in_step(cluster) == 0;
    enum seed_refusal refusal = is_alone ? seeds_worst_refusal(cluster) : SEED_ACCEPTS;
    if (refusal != SEED_ACCEPTS)
        cluster->phase_at = cluster->awake_us;
    if (refusal == SEED_KEEPS_REFUSING && !cluster->status.is_refused)
        log_error(cluster->options.log,
                  "not ready: a peer refuses this node, and no other is in step");
    cluster->status.is_refused = refusal == SEED_KEEPS_REFUSING;
}

static bool is_phase_over(const struct cluster *cluster)
{
    static const uint64_t deadlines_us[] = {
        [PHASE_JOINING] = MAX_JOIN_US,
        [PHASE_FLUSHING] = MAX_FLUSH_US,
        [PHASE_PARTING] = MAX_PARTING_US,
    };
    uint64_t elapsed_us = awake_since(cluster, cluster->phase_at);
    if (cluster->phase == PHASE_SERVING || cluster->phase == PHASE_LEFT)
        return false;
    if (elapsed_us >= deadlines_us[cluster->phase])
        return true;
    LIST_FOR_EACH (link, &cluster->members)
        if (is_holding_us(cluster, member_of(link)))
            return false;
    return cluster->phase != PHASE_JOINING ||
           (seeds_are_all_tried(cluster) &&
            (cluster->has_full_peer_list || elapsed_us >= LONE_JOIN_US));
}

static void enter_phase(struct cluster *cluster, enum cluster_phase phase)
{
    cluster->phase = phase;
    cluster->phase_at = cluster->awake_us;
    LIST_FOR_EACH (link, &cluster->members)
        member_of(link)->is_header_due |= phase == PHASE_FLUSHING || phase == PHASE_PARTING;
}

static void watch_congestion(struct cluster *cluster)
{
    const struct cluster_application *application = &cluster->options.application;
    bool was_congested = cluster->is_congested;
    cluster->is_congested = application->is_congested(application->context);
    if (cluster->is_congested == was_congested)
        return;
    LIST_FOR_EACH (link, &cluster->members)
        member_of(link)->is_header_due |= !member_of(link)->receiver.is_waited_for;
}

void cluster_advance(struct cluster *cluster, uint64_t now_us)
{
    set_time(cluster, now_us);
    /* Half, because the timer that calls us may fire a little early. */
    if (awake_since(cluster, cluster->ticked_at) >= cluster_tick_us(cluster) / 2)
        tick(cluster);
    watch_congestion(cluster);
    LIST_FOR_EACH (link, &cluster->members) {
        members_check_death(cluster, member_of(link));
        receiver_report(cluster, member_of(link));
        progress_advance(cluster, member_of(link));
        unicast_announce(cluster, member_of(link));
    }
    send_log_advance(cluster);
    wait_while_refused(cluster);
    while (is_phase_over(cluster))
        enter_phase(cluster, cluster->phase + 1);
    update_send_due(cluster);
}

bool cluster_has_joined(const struct cluster *cluster)
{
    return cluster->phase != PHASE_JOINING;
}

void cluster_leave(struct cluster *cluster)
{
    if (cluster->phase < PHASE_FLUSHING)
        enter_phase(cluster, PHASE_FLUSHING);
}

bool cluster_has_left(const struct cluster *cluster)
{
    return cluster->phase == PHASE_LEFT;
}

struct cluster_status cluster_status(const struct cluster *cluster)
{
    struct cluster_status status = cluster->status;
    status.log_bytes = journal_memory(&cluster->send_log.journal);
    status.members_in_step = 1 + members_count_in_step(cluster);
    LIST_FOR_EACH (link, &cluster->members) {
        const struct member *member = member_of(link);
        status.buffered_bytes +=
            member->receiver.batches.body.size + reliable_memory(&member->answers);
        for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
            status.buffered_bytes += reliable_memory(&member->unicasts[lane]);
    }
    return status;
}

struct cluster_seed_status cluster_seed_status(const struct cluster *cluster,
                                               const struct address *seed)
{
    return seeds_describe(cluster, seed);
}

bool cluster_has_said_goodbye(const struct cluster *cluster, uint64_t incarnation)
{
    return departures_is_final(cluster, incarnation);
}

bool cluster_member_status(const struct cluster *cluster, size_t index,
                           struct cluster_member_status *status)
{
    LIST_FOR_EACH (link, &cluster->members) {
        const struct member *member = member_of(link);
        if (!member->has_proved || index-- > 0)
            continue;
        *status = (struct cluster_member_status){
            .incarnation = member->incarnation,
            .address = member->address,
            .state = member->progress.state,
            .round_trip_us = member->round_trip_us,
            .backlog_bytes = cluster->send_log.journal.head - member->progress.acked,
            .started_us = member->started_us,
            .silent_us = awake_since(cluster, member->heard_at),
        };
        memcpy(status->name, member->name, sizeof(status->name));
        return true;
    }
    return false;
}

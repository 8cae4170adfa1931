/* Nodes that run the real cluster code on a simulated network and a virtual clock. Each has a model
 * application with one channel. A checker watches everything, and fails the running test as soon as
 * a promise is broken. A run is a function of its seed.
 *
 * Everything that these functions return belongs to the sim. Set SIM_TRACE to see what happens. */
#pragma once

#include "cluster/cluster.h"
#include "common/ring.h"

#define SIM_SECRET "the cluster's secret"
#define MEMBER_TIMEOUT_MS 1000
#define MEMBER_TIMEOUT_US (MEMBER_TIMEOUT_MS * MILLISECOND_US)
#define MINUTE_MS 60000

/* A place where a node may run, one process after another. */
enum node {
    NODE_A,
    NODE_B,
    NODE_C,
    NODE_D,
    NODE_E,
    MAX_NODES = 9,
    NODE_STRANGER = MAX_NODES, /* see stranger.h */
};

/* The first six are read when a process starts; the rest take effect at once. */
struct sim_settings {
    unsigned seeds; /* a bit for each node */
    const char *secret;
    uint64_t member_timeout_us; /* the checker's limits on delay assume the default */
    size_t replay_log_size;
    uint64_t gather_us;
    bool binds_wildcard;
    uint64_t work_us; /* others' calls are run this much later, as by a worker thread */
    bool is_congested;
};

/* What happens to the connections that one node dials to another. */
struct sim_route {
    bool is_cut; /* nothing moves, and nothing is lost */
    unsigned drop_percent;
    unsigned repeat_percent;
    unsigned drop_next; /* frames */
    uint64_t delay_us;  /* at most, and at least half of it */
};

/* What the checker must know to tell which of the promises with a limit hold. */
struct sim_expectations {
    bool no_disconnects;
    bool may_start_alone;  /* and cut off: a blind spot then overrides `no_disconnects` */
    bool all_in_step;      /* every node that serves clients waits for every other */
    uint64_t max_reply_us; /* for messages published from now on; zero for no limit */
};

struct sim_message {
    struct process *origin;
    size_t id;
    size_t sequence; /* among its origin's, from 0 */
    size_t size;
    size_t answer_size;
    uint64_t max_reply_us;
    uint64_t sent_us;
    uint64_t sent_step;

    uint64_t answered_step; /* zero until PUBLISH has its reply */
    uint64_t reply_us;      /* how long that took */
    size_t count;
    struct ring receipts;
};

struct sim_client {
    struct process *process;
    size_t id;
    bool is_connected;
    uint64_t since_us; /* on its node's clock */
    uint64_t since_step;
    struct ring unread;

    struct ring due;      /* by origin: the sequence that must come next, plus one; or zero */
    uint64_t newest_step; /* the highest `sent_step` that it has had */
};

struct sim *sim_new(uint64_t seed);
void sim_free(struct sim *sim);

/* A number from 0 to `bound` - 1. */
uint64_t sim_random(struct sim *sim, uint64_t bound);
uint64_t sim_between(struct sim *sim, uint64_t least, uint64_t most);
bool sim_chance(struct sim *sim, unsigned percent);

uint64_t sim_now_us(const struct sim *sim);
void sim_advance_us(struct sim *sim, uint64_t duration_us);
void sim_advance_ms(struct sim *sim, uint64_t duration_ms);

/* Runs until the nodes have all joined, are in step with each other and have nothing in flight,
 * which must happen in time. Then no connected subscriber may lack a message of a running node,
 * and one that lacks an answered message of a node that has ended must be closed in time. */
void sim_settle(struct sim *sim);

/* Settles, idles until all that is kept for a while has expired, and checks what the nodes still
 * hold. That ends them. */
void sim_check_memory(struct sim *sim);

struct sim_settings *sim_settings(struct sim *sim, enum node node);
struct sim_expectations *sim_expect(struct sim *sim);

void sim_start(struct sim *sim, enum node node);
/* Starts the first `count` nodes, each with all of them as seeds, and settles. */
void sim_start_cluster(struct sim *sim, unsigned count);
void sim_crash(struct sim *sim, enum node node);
/* Ends it with its machine: nobody is told, and its address is silent until a process has it. */
void sim_power_off(struct sim *sim, enum node node);
/* The process ends by itself once it has left. */
void sim_leave(struct sim *sim, enum node node);
/* Gives a stopped node a new address, which those who have it as a seed learn at once. */
void sim_move(struct sim *sim, enum node node);
void sim_freeze(struct sim *sim, enum node node);
void sim_thaw(struct sim *sim, enum node node);

bool sim_is_running(const struct sim *sim, enum node node);
/* Whether it has joined, and is neither frozen nor leaving. Only then can clients use it. */
bool sim_is_serving(const struct sim *sim, enum node node);
struct cluster_status sim_status(const struct sim *sim, enum node node);
struct address sim_address(const struct sim *sim, enum node node);
/* How many of the lines that the node's process has logged contain `text`. */
size_t sim_count_log(const struct sim *sim, enum node node, const char *text);

struct sim_route *sim_route(struct sim *sim, enum node from, enum node to);
/* Cuts the routes both ways. */
void sim_partition(struct sim *sim, enum node a, enum node b);
void sim_isolate(struct sim *sim, enum node node);
/* Each ends one connection, if there is one: with both ends told, or as a firewall that forgets it
 * does, with neither. */
void sim_reset_link(struct sim *sim, enum node from, enum node to, enum link_kind kind);
void sim_forget_link(struct sim *sim, enum node from, enum node to, enum link_kind kind);
/* Mends every route, and ends every freeze, congestion and slowness. */
void sim_heal(struct sim *sim);

struct sim_client *sim_subscribe(struct sim *sim, enum node node);
void sim_unsubscribe(struct sim_client *client);
/* NULL if there is none. */
const struct sim_message *sim_next_message(struct sim_client *client);

const struct sim_message *sim_publish(struct sim *sim, enum node node);
/* The call and each member's answer have this many bytes of padding, 32 MiB at most. */
const struct sim_message *sim_publish_sized(struct sim *sim, enum node node, size_t size,
                                            size_t answer_size);
/* Publishes, and runs until the reply. */
const struct sim_message *sim_publish_and_wait(struct sim *sim, enum node node);

/* One run of the replicated store's simulation: some hosts, a virtual clock, and chance. */
#pragma once

#include "common/list.h"
#include "tests/sim/store/memory_file.h"
#include "tests/sim/store/memory_records.h"

#define HOST_COUNT 7

/* A set of hosts, a bit for each. */
typedef unsigned host_set;

// NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared, not evaluated
#define FOR_EACH_HOST(each, world, set)                                                  \
    for (struct host *each = (world)->hosts; each < (world)->hosts + HOST_COUNT; each++) \
        if ((set)&each->bit)
// NOLINTEND(bugprone-macro-parentheses)
#define ALL_HOSTS ((1U << HOST_COUNT) - 1)

struct timer {
    struct list link;
    uint64_t due_us;
    void (*run)(struct timer *timer);
};

struct host {
    struct world *world;
    host_set bit;
    char name[2];
    struct process *process; /* NULL while it is down */
    host_set unreachable;    /* what it sends to these does not arrive */

    struct memory_file log_file;
    struct records_file store;
    struct records_file refill;
};

/* What differs between runs, beside the faults. Each time is the most that chance can make it. */
struct climate {
    size_t segment_size;
    size_t max_log_size;
    size_t piece_size;
    uint64_t turn_us; /* until a thread that has work runs */
    uint64_t sync_us;
    uint64_t latency_us;
    uint64_t notice_us; /* until a node finds a peer absent */
    uint64_t think_us;  /* between a client's commands */
    host_set readers;   /* whose clients never write, and so get answers while writes wait */
    bool runs_ahead;    /* the leader, as it does under a heavy load */

    /* For consensus's lane. With none of them, it is as reliable as the other. */
    uint64_t drop_percent;
    uint64_t repeat_percent;
    uint64_t straggle_percent;
};

struct world {
    struct dice dice;
    uint64_t now_us;
    struct list timers; /* soonest first */
    bool is_tracing;
    struct climate climate;

    struct host hosts[HOST_COUNT];
    host_set named;        /* queue-node, for each process that starts from now on */
    bool has_lost_store;   /* more disks are lost than it promises to survive */
    struct list processes; /* also those that have ended */
    struct network *network;
    struct clients *clients;
    struct audit *audit;
};

struct world *world_new(uint64_t seed);
void world_free(struct world *world);

void world_run_for(struct world *world, uint64_t duration_us);

/* From 0 to `bound` - 1. */
static inline uint64_t world_random(struct world *world, uint64_t bound)
{
    return dice_below(&world->dice, bound);
}

static inline bool world_chance(struct world *world, uint64_t percent)
{
    return dice_chance(&world->dice, percent);
}

/* The set must not be empty. */
struct host *world_pick(struct world *world, host_set set);

static inline unsigned host_set_count(host_set set)
{
    return (unsigned)__builtin_popcount(set);
}

void timer_init(struct timer *timer, void (*run)(struct timer *timer));

/* Moves it, if it is set already. Those of one time run in the order they were set. */
void timer_set(struct world *world, struct timer *timer, uint64_t due_us);

/* With SIM_TRACE set, prints a line. */
void host_trace(const struct host *host, const char *format, ...) PRINTF_LIKE(2);

/* Ends the program. The text starts with the kind of promise that is broken, and a colon. */
_Noreturn void world_fail(const struct world *world, const char *format, ...) PRINTF_LIKE(2);

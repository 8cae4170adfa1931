/* The state that the parts of the simulation share. Private to them. */
#pragma once

#include "common/list.h"
#include "tests/sim/sim.h"

/* One run of a node, from its start to its end. It is kept after that, for the checker. */
struct process {
    struct sim *sim;
    size_t id;
    enum node node;
    char name[32];
    struct address address;
    struct cluster *cluster; /* NULL once ended, and for the stranger */
    uint64_t incarnation;
    size_t replay_log_size;
    uint64_t clock_offset_us;
    int64_t clock_drift_ppm;

    bool is_running;
    bool has_joined;
    bool is_leaving;
    bool is_frozen;
    bool was_powered_off;
    uint64_t started_us; /* on the sim's clock */
    uint64_t thawed_us;
    bool is_turn_due;
    bool is_gather_timer_set;

    struct ring links; /* those it has dialed and not hung up */
    struct buffer log;

    struct ring clients;  /* those connected */
    struct ring messages; /* that it has published */
    size_t answered_count;
    uint64_t answered_us;
    size_t unanswered_bytes;
    struct ring jobs;
    size_t waiting_losses; /* among those */

    struct forwarding *forwarding; /* NULL without queues, and once ended */
    struct server *server;         /* NULL without resumable subscribers */

    struct ring views;     /* the checker's, by process */
    uint64_t departure_us; /* when it last logged that a member has ended or is gone */
    bool may_disconnect;   /* for that, until its jobs are done */
    bool was_blind;        /* and that member may be one that it never saw */
};

struct host {
    struct sim_settings settings;
    unsigned moves;
    struct process *process; /* the latest */
};

struct sim {
    uint64_t random;
    bool is_tracing;
    uint64_t now_us;
    uint64_t step; /* orders what happens in the same microsecond */
    struct event *events;
    size_t event_count;
    size_t event_capacity;

    struct host hosts[MAX_NODES + 1];
    struct sim_route routes[MAX_NODES + 1][MAX_NODES + 1];
    struct sim_expectations expectations;

    /* Pointers to all that there have been, by id. */
    struct ring processes;
    struct ring clients;
    struct ring messages;
    struct ring links;

    struct jobs *jobs;               /* NULL without queues */
    struct subscribers *subscribers; /* NULL without resumable ones */

    struct list stalled_lanes;
    uint64_t last_words_us; /* when a frame last arrived from a process that had ended */
    bool is_recording;
    struct ring recording; /* see stranger.h */
    struct ring overheard; /* the frames sent to the stranger */
    size_t dials_to_stranger;
};

/* Calls `run` after a delay. Events that are due together run in the order of scheduling. */
void sim_schedule(struct sim *sim, uint64_t delay_us, void (*run)(void *subject), void *subject);

void sim_trace(const struct process *process, const char *format, ...) PRINTF_LIKE(2);

/* For rings of pointers. */
void pointers_push(struct ring *ring, void *pointer);
void pointers_remove(struct ring *ring, const void *pointer);

/* NULL beyond the end. */
static inline void *pointers_at(const struct ring *ring, size_t index)
{
    return index < ring->count ? *(void **)ring_at(ring, index) : NULL;
}

/* The item at `index`, for which the ring is extended with zeroed items if need be. */
void *table_at(struct ring *table, size_t index);

/* One life of a node: the real wiring and a real session, hosted as server/store/store.c does. */
#pragma once

#include "server/store/wiring.h"
#include "tests/sim/store/thread.h"

/* Beside the wiring's threads. */
#define THREAD_WORKER THREAD_COUNT

enum disk_fault {
    DISK_FAILS, /* one operation */
    DISK_KILLS, /* the process dies in the middle of it */
    DISK_LOSES_POWER,
};

struct process {
    struct list link;
    struct host *host;
    host_set named; /* its queue-node */
    char queue_nodes[2 * HOST_COUNT];
    struct wiring wiring;
    struct session session;
    struct process_thread {
        struct thread is;
        struct process *process;
    } threads[THREAD_WORKER + 1];

    uint64_t frozen_until_us;
    uint64_t steps_to_fault; /* in operations of the disk; zero for none */
    enum disk_fault fault;
    bool has_had_disk_error;
    bool has_had_full_disk;

    struct timer join_timer;
    struct timer stop_timer;
    uint64_t stop_deadline_us; /* not zero while it stops in good order */
    bool is_dead;              /* nothing that it does counts any more */
};

/* Each does nothing to a host that is already up, or down. */
void process_start(struct host *host);
void process_kill(struct host *host);
/* In good order, which takes up to half a second. */
void process_stop(struct host *host);

void process_freeze(struct process *process, uint64_t duration_us);

/* Ends freezes and stalls, and calls off a fault of the disk. */
void process_heal(struct process *process);

enum fate process_on_disk_operation(struct process *process);

/* What its copy has last told the other nodes. */
static inline const struct copy_status *process_copy(const struct process *process)
{
    return &process->wiring.tracker.own.copy;
}

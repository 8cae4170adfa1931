/* Connections that each wait for a job, again and again. A job is a payload that starts with the
 * number of the step that made it, and one that is taken twice ends the program. */
#pragma once

#include "tests/bench/load/meter.h"

struct workers {
    const struct meter *meter;
    struct worker *all;
    size_t count;
    unsigned char *seen; /* a bit for each number */
    uint64_t jobs_taken;
};

/* Connects as many as the options ask for, which may be none. */
void workers_init(struct workers *workers, struct loop *loop, const struct meter *meter);
void workers_fini(struct workers *workers);

/* From now on each worker has one reply due, always. `request` must be one command, with a reply
 * that ends in the job. */
void workers_start(struct workers *workers, const struct request *request);

/* The jobs that have been sent and not taken. */
uint64_t workers_backlog(const struct workers *workers);

/* Runs NNG's callbacks on the thread that caused them. A frame is half a dozen small tasks in NNG,
 * and waking one of its threads costs more than all of them.
 *
 *     bus_tasks_collect(&tasks);
 *     nng_send_aio(socket, aio);
 *     bus_tasks_run(&tasks);
 *
 * Nothing in between may wait for an operation of NNG's. */
#pragma once

#include "common/base.h"

/* Any more go to NNG's threads, so that a flood of frames cannot hold the caller. */
#define BUS_TASKS_MAX 512

/* It needs no initialising. */
struct bus_tasks {
    size_t count;
    void *queue[BUS_TASKS_MAX];
};

void bus_tasks_collect(struct bus_tasks *tasks);

/* Runs those collected, and those that they cause, and stops collecting. */
void bus_tasks_run(struct bus_tasks *tasks);

/* Whether this thread is collecting. */
bool bus_tasks_are_collected(void);

/* Makes `tasks`, or NULL, the one that this thread collects in, and returns the one before. */
struct bus_tasks *bus_tasks_swap(struct bus_tasks *tasks);

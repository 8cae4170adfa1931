#include "cluster/bus_tasks.h"

void nni_task_exec(void *task);
void __real_nni_task_dispatch(void *task);
void __wrap_nni_task_dispatch(void *task);

static _Thread_local struct bus_tasks *collecting;

void __wrap_nni_task_dispatch(void *task)
{
    if (collecting && collecting->count < BUS_TASKS_MAX)
        collecting->queue[collecting->count++] = task;
    else
        __real_nni_task_dispatch(task);
}

void bus_tasks_collect(struct bus_tasks *tasks)
{
    CHECK(!collecting);
    tasks->count = 0;
    collecting = tasks;
}

void bus_tasks_run(struct bus_tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++)
        nni_task_exec(tasks->queue[i]);
    collecting = NULL;
}

bool bus_tasks_are_collected(void)
{
    return collecting != NULL;
}

struct bus_tasks *bus_tasks_swap(struct bus_tasks *tasks)
{
    struct bus_tasks *before = collecting;
    collecting = tasks;
    return before;
}

#include "cluster/bus_threads.h"

#include <nng/nng.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>
#include <uv.h>

#include "common/base.h"
#include "common/memory.h"

#define MOST_THREADS 64
#define COUNT_PATIENCE_NS 10000000
#define SECOND_NS 1000000000

/* Should one of NNG's tasks ever wait for another, a spare gets to that one within this time. */
#define PARK_SECONDS 1

struct roll_call {
    sem_t arrived;
    sem_t dismissed;
};

struct spare {
    nng_aio *_Atomic task;
};

void bus_threads_share_cpu(void)
{
    if (uv_available_parallelism() == 1 && sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

static void run_task(nng_aio *task)
{
    CHECK(nng_aio_begin(task));
    nng_aio_finish(task, 0);
}

static void on_roll_call(void *context)
{
    struct roll_call *roll_call = context;
    sem_post(&roll_call->arrived);
    TEMP_FAILURE_RETRY(sem_wait(&roll_call->dismissed));
}

static bool has_one_more_arrived(struct roll_call *roll_call)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    long ns = deadline.tv_nsec + COUNT_PATIENCE_NS;
    deadline = (struct timespec){deadline.tv_sec + ns / SECOND_NS, ns % SECOND_NS};
    return sem_timedwait(&roll_call->arrived, &deadline) == 0;
}

/* NNG does not tell, so each thread is held until a task finds none. On a busy machine that can
 * count too few, but never too many. */
static size_t count_task_threads(void)
{
    struct roll_call roll_call;
    nng_aio *tasks[MOST_THREADS + 1];
    size_t count = 0;
    sem_init(&roll_call.arrived, 0, 0);
    sem_init(&roll_call.dismissed, 0, 0);
    for (;; count++) {
        CHECK(nng_aio_alloc(&tasks[count], on_roll_call, &roll_call) == 0);
        run_task(tasks[count]);
        if (count == MOST_THREADS || !has_one_more_arrived(&roll_call))
            break;
    }

    for (size_t i = 0; i <= count; i++)
        sem_post(&roll_call.dismissed);
    for (size_t i = 0; i <= count; i++) {
        nng_aio_wait(tasks[i]);
        nng_aio_free(tasks[i]);
    }
    return count;
}

static void on_parked(void *context)
{
    nng_aio *task = atomic_load(&((struct spare *)context)->task);
    sleep(PARK_SECONDS);
    run_task(task);
}

void bus_threads_park_spares(void)
{
    for (size_t left = count_task_threads(); left > 1; left--) {
        struct spare *spare = NEW(struct spare);
        nng_aio *task;
        CHECK(nng_aio_alloc(&task, on_parked, spare) == 0);
        atomic_store(&spare->task, task);
        run_task(task);
    }
}

#include "server/calls/batch.h"

#include "common/memory.h"
#include "server/calls/membership.h"

struct batch *batch_new(struct batch_runner *home, bool is_foreign,
                        void (*on_progress)(struct batch *batch), void *owner)
{
    size_t others = home->all->count - 1;
    struct batch *batch =
        memory_new_zeroed(1, sizeof(*batch) + others * sizeof(struct worker_task));
    batch->home = home;
    batch->on_progress = on_progress;
    batch->owner = owner;
    batch->made_us = UINT64_MAX;
    batch->is_foreign = is_foreign;
    batch->result.room.budget = batch->bus.result.room.budget = home->all->budget;
    home->own_batches += !is_foreign;
    return batch;
}

void batch_free(struct batch *batch)
{
    batch->home->own_batches -= !batch->is_foreign;
    budget_release(batch->home->all->budget, batch->records->bytes.size);
    blob_unref(batch->records);
    batch_result_fini(&batch->result);
    batch_result_fini(&batch->bus.result);
    free(batch);
}

static void run_on(const struct batch_runner *runner, const struct batch *batch,
                   struct slice records, struct batch_result *result)
{
    function_table_run(
        &runner->functions, records,
        &(struct batch_run){batch->records, batch->made_us, batch->is_foreign, result});
}

void batch_run_early(struct batch *batch, struct slice records)
{
    run_on(batch->home, batch, records, &batch->result);
}

static struct worker_task *worker_task_of(struct task *task)
{
    return CONTAINER_OF(task, struct worker_task, task);
}

static void on_worker_done(struct task *task)
{
    struct batch *batch = worker_task_of(task)->batch;
    struct batch_result *result = &worker_task_of(task)->result;
    batch_result_add_counts(&batch->result, result, 0, batch_result_size(result));
    batch_result_take_names(&batch->result, result);
    batch_result_fini(result);
    if (--batch->workers_out == 0)
        batch->on_progress(batch);
}

static void on_worker_task(struct task *task)
{
    struct worker_task *work = worker_task_of(task);
    loop_read_clock(work->host->loop);
    run_on(work->host, work->batch, work->batch->records->bytes, &work->result);
    loop_post(work->host->loop, work->batch->home->loop, task, on_worker_done);
}

static void on_bus_task(struct task *task)
{
    struct batch *batch = worker_task_of(task)->batch;
    membership_send_batch(batch->home->all->membership, batch->records, batch);
}

static void post(struct batch *batch, struct worker_task *work, struct batch_runner *host,
                 void (*run)(struct task *task))
{
    work->batch = batch;
    work->host = host;
    work->result.room.budget = batch->home->all->budget;
    loop_post(batch->home->loop, host->loop, &work->task, run);
}

void batch_start(struct batch *batch, struct blob *records, size_t offset, bool needs_bus)
{
    struct batch_runners *all = batch->home->all;
    batch->records = records;
    budget_add(all->budget, records->bytes.size);
    for (struct batch_runner *host = all->each; host < all->each + all->count; host++)
        if (host != batch->home)
            post(batch, &batch->tasks[batch->workers_out++], host, on_worker_task);

    struct slice rest = records->bytes;
    slice_take(&rest, offset);
    run_on(batch->home, batch, rest, &batch->result);

    batch->is_on_bus = needs_bus && all->membership;
    if (batch->is_on_bus)
        post(batch, &batch->bus, &all->each[0], on_bus_task);
    if (batch->workers_out == 0)
        batch->on_progress(batch);
}

void batch_on_answer(void *context UNUSED, void *token, struct slice answer)
{
    struct batch *batch = token;
    batch_result_add_encoded(&batch->bus.result, answer, batch->record_count);
}

static void on_bus_done(struct task *task)
{
    struct batch *batch = worker_task_of(task)->batch;
    batch->is_on_bus = false;
    batch->on_progress(batch);
}

void batch_on_settled(void *context UNUSED, void *token)
{
    struct batch *batch = token;
    loop_post(batch->bus.host->loop, batch->home->loop, &batch->bus.task, on_bus_done);
}

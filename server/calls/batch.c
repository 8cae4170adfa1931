#include "server/calls/batch.h"

#include "common/memory.h"
#include "server/calls/membership.h"

static size_t memory_of(const struct batch *batch)
{
    return batch->blob->bytes.size + (batch->split ? batch->split->size : 0);
}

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
    budget_release(batch->home->all->budget, memory_of(batch));
    free(batch->split);
    blob_unref(batch->blob);
    batch_result_fini(&batch->result);
    batch_result_fini(&batch->bus.result);
    free(batch);
}

static const struct share *share_of(const struct batch *batch, const struct batch_runner *runner)
{
    return batch->split ? &batch->split->shares[runner - runner->all->each] : NULL;
}

/* Returns the share that it ran, or NULL if that was the whole batch. */
static const struct share *run_on(const struct batch_runner *runner, const struct batch *batch,
                                  size_t offset, struct batch_result *result)
{
    struct batch_run run = {batch->blob, batch->made_us, batch->is_foreign, result, batch->stamp};
    struct slice records = batch->records;
    batch_runner_observe(runner, records, &run);
    slice_take(&records, offset);

    /* A subscription made since the batch was dealt must get all of its messages, not some. */
    const struct share *share = share_of(batch, runner);
    if (share && share_holds(share, batch_runner_interest(runner))) {
        records = share->records;
        run.blob = NULL;
    } else {
        share = NULL;
    }
    function_table_run(&runner->functions, records, &run);
    return share;
}

void batch_run_early(struct batch *batch, struct slice records)
{
    function_table_run(
        &batch->home->functions, records,
        &(struct batch_run){NULL, batch->made_us, false, &batch->result, batch->home->next_stamp});
}

static struct worker_task *worker_task_of(struct task *task)
{
    return CONTAINER_OF(task, struct worker_task, task);
}

static void on_worker_done(struct task *task)
{
    struct batch *batch = worker_task_of(task)->batch;
    struct batch_result *result = &worker_task_of(task)->result;
    const struct share *share = worker_task_of(task)->share;
    if (share)
        batch_result_add_at(&batch->result, result, share->indexes);
    else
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
    batch_runner_on_posted(work->host);
    work->share = run_on(work->host, work->batch, 0, &work->result);
    loop_post(work->host->loop, work->batch->home->loop, task, on_worker_done);
}

static void on_bus_task(struct task *task)
{
    struct batch *batch = worker_task_of(task)->batch;
    membership_send_batch(batch->home->all->membership, batch->blob, batch);
}

static void post(struct batch *batch, struct worker_task *work, struct batch_runner *host,
                 void (*run)(struct task *task))
{
    work->batch = batch;
    work->host = host;
    work->result.room.budget = batch->home->all->budget;
    loop_post(batch->home->loop, host->loop, &work->task, run);
}

static bool skip(const struct batch *batch, struct batch_runner *host)
{
    return skip_queue_offer(&host->skip_queue, batch_runner_interest(host),
                            host->observes_records ? NULL : share_of(batch, host),
                            (struct skipped_batch){batch->stamp, batch->made_us});
}

static void run_at_home(struct batch *batch, size_t offset)
{
    const struct share *share = run_on(batch->home, batch, offset, &batch->result);
    if (share)
        batch_result_spread(&batch->result, share->indexes, batch->split->record_count);
}

static void start(struct batch *batch, struct blob *blob, size_t offset, bool needs_bus)
{
    struct batch_runners *all = batch->home->all;
    batch->blob = blob;
    batch->records = blob->bytes;
    batch->stamp = stamp_take(&batch->records);
    if (all->count > 1 && offset == 0)
        batch->split = split_new(&all->splitter, &batch->home->functions, batch->records);
    budget_add(all->budget, memory_of(batch));
    for (struct batch_runner *host = all->each; host < all->each + all->count; host++)
        if (host != batch->home && !skip(batch, host))
            post(batch, &batch->tasks[batch->workers_out++], host, on_worker_task);

    run_at_home(batch, offset);

    batch->is_on_bus = needs_bus && all->membership;
    if (batch->is_on_bus)
        post(batch, &batch->bus, &all->each[0], on_bus_task);
    if (batch->workers_out == 0)
        batch->on_progress(batch);
}

void batch_start(struct batch *batch, struct buffer *records, size_t offset, bool needs_bus)
{
    stamp_append(records, needs_bus ? batch->home->next_stamp : (struct stamp){0});
    batch->home->next_stamp.sequence += needs_bus;
    start(batch, blob_from_buffer(records), offset, needs_bus);
}

void batch_start_foreign(struct batch *batch, struct blob *blob)
{
    start(batch, blob_ref(blob), 0, false);
}

void batch_merge_results(struct batch *batch)
{
    batch_result_add_counts(&batch->result, &batch->bus.result, 0, batch->record_count);
    batch_result_take_names(&batch->result, &batch->bus.result);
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

#include "server/calls/batch_runner.h"

#include "common/memory.h"

void batch_runners_init(struct batch_runners *all, size_t count, const struct hash_key *key,
                        struct budget *budget)
{
    CHECK(count <= SPLIT_MAX_WORKERS);
    *all = (struct batch_runners){
        .each = memory_new_zeroed(count, sizeof(*all->each)),
        .count = count,
        .splitter = {key, count > 1 ? memory_new_zeroed(count, sizeof(struct interest)) : NULL,
                     count},
        .budget = budget,
    };
    for (size_t i = 0; i < count; i++) {
        all->each[i].all = all;
        skip_queue_init(&all->each[i].skip_queue);
    }
}

void batch_runners_fini(struct batch_runners *all)
{
    for (size_t i = 0; i < all->count; i++)
        skip_queue_fini(&all->each[i].skip_queue);
    free(all->splitter.interests);
    free(all->each);
}

struct interest *batch_runner_interest(const struct batch_runner *runner)
{
    struct interest *interests = runner->all->splitter.interests;
    return interests ? &interests[runner - runner->all->each] : NULL;
}

void batch_runner_observe(const struct batch_runner *runner, struct slice records,
                          const struct batch_run *run)
{
    if (run->stamp.sequence > 0 && runner->on_batch)
        runner->on_batch(runner->observer, records, run);
}

static void observe_skipped(struct batch_runner *runner, bool has_posted)
{
    struct buffer taken = skip_queue_take(&runner->skip_queue, has_posted);
    const struct skipped_batch *skipped = (const void *)taken.data;
    for (size_t i = 0; i < taken.size / sizeof(*skipped); i++)
        batch_runner_observe(
            runner, SLICE(""),
            &(struct batch_run){.made_us = skipped[i].made_us, .stamp = skipped[i].stamp});
    buffer_fini(&taken);
}

void batch_runner_on_posted(struct batch_runner *runner)
{
    observe_skipped(runner, true);
}

void batch_runner_catch_up(struct batch_runner *runner)
{
    if (runner->all->count > 1)
        observe_skipped(runner, false);
}

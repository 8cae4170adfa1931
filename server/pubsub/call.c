#include "server/pubsub/call.h"

#include "common/memory.h"
#include "server/membership.h"
#include "server/node.h"
#include "server/pubsub/functions.h"

struct call *call_new(struct worker *home)
{
    size_t others = home->node->worker_count - 1;
    struct call *call = memory_new_zeroed(1, sizeof(*call) + others * sizeof(struct visit));
    call->home = home;
    call->made_us = UINT64_MAX;
    call->tally.room.budget = call->bus.tally.room.budget = &home->node->budget;
    return call;
}

void call_free(struct call *call)
{
    budget_release(&call->home->node->budget, call->records->bytes.size);
    blob_unref(call->records);
    tally_fini(&call->tally);
    tally_fini(&call->bus.tally);
    free(call);
}

static void run_on(struct worker *worker, const struct call *call, size_t offset,
                   struct tally *tally)
{
    struct slice records = call->records->bytes;
    slice_take(&records, offset);
    functions_run(worker, records, (struct fanout_source){call->records, call->made_us},
                  call->is_foreign, tally);
}

static void on_visit_return(struct task *task)
{
    struct visit *visit = CONTAINER_OF(task, struct visit, task);
    struct call *call = visit->call;
    tally_add_counts(&call->tally, &visit->tally, 0, tally_size(&visit->tally));
    tally_take_names(&call->tally, &visit->tally);
    tally_fini(&visit->tally);
    call->workers_out--;
}

static void on_visit(struct task *task)
{
    struct visit *visit = CONTAINER_OF(task, struct visit, task);
    worker_read_clock(visit->host);
    run_on(visit->host, visit->call, 0, &visit->tally);
    worker_post(visit->host, visit->call->home, task, on_visit_return);
}

void call_start(struct call *call, struct blob *records, size_t offset)
{
    struct node *node = call->home->node;
    call->records = records;
    budget_add(&node->budget, records->bytes.size);
    for (struct worker *host = node->workers; host < node->workers + node->worker_count; host++) {
        if (host == call->home)
            continue;
        struct visit *visit = &call->visits[call->workers_out++];
        *visit = (struct visit){.call = call, .host = host, .tally.room.budget = &node->budget};
        worker_post(call->home, host, &visit->task, on_visit);
    }
    run_on(call->home, call, offset, &call->tally);
}

static void on_bus_visit(struct task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, bus.task);
    membership_call(call->home->node->membership, call->records, call);
}

void call_send_to_bus(struct call *call)
{
    call->is_on_bus = true;
    call->bus.host = node_first_worker(call->home->node);
    worker_post(call->home, call->bus.host, &call->bus.task, on_bus_visit);
}

void call_on_answer(void *context UNUSED, void *token, struct slice answer)
{
    struct call *call = token;
    tally_add_encoded(&call->bus.tally, answer, call->record_count);
}

static void on_bus_return(struct task *task)
{
    CONTAINER_OF(task, struct call, bus.task)->is_on_bus = false;
}

void call_on_settled(void *context UNUSED, void *token)
{
    struct call *call = token;
    worker_post(call->bus.host, call->home, &call->bus.task, on_bus_return);
}

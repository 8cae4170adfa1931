#include "server/commands/undo.h"

#include "common/memory.h"

struct undo {
    struct store_request request;
    struct store_worker *store;
    unsigned flags;
    struct buffer command; /* one of these two is empty */
    struct buffer watches;
    size_t weight;
};

static struct undo *undo_of(struct store_request *request)
{
    return CONTAINER_OF(request, struct undo, request);
}

static bool fill(struct store_request *request, struct wire_request *wire)
{
    wire->commands = buffer_slice(&undo_of(request)->command);
    wire->watches = buffer_slice(&undo_of(request)->watches);
    wire->flags = undo_of(request)->flags;
    return true;
}

static void on_response(struct store_request *request, const struct wire_response *response UNUSED)
{
    struct undo *undo = undo_of(request);
    store_worker_weigh(undo->store, &undo->weight, 0);
    buffer_fini(&undo->command);
    buffer_fini(&undo->watches);
    free(undo);
}

static void on_lost(struct store_request *request)
{
    if (undo_of(request)->flags & REQUEST_UNDO)
        log_error(undo_of(request)->store->clients->log,
                  "a job that was taken for a client that had gone may not have been put back");
    on_response(request, NULL);
}

static const struct request_handlers handlers = {fill, on_response, NULL, on_lost};

/* The last job that was taken goes back first, which restores their order. */
static void submit(struct undo contents)
{
    struct undo *undo = memory_new(sizeof(*undo));
    *undo = contents;
    undo->request.handlers = &handlers;
    store_worker_weigh(undo->store, &undo->weight, undo->command.size + undo->watches.size);
    /* These two must not overtake their REQUEST_HOLD. */
    if (undo->flags & (REQUEST_RELEASE | REQUEST_RETURN))
        session_submit(&undo->store->session, &undo->request);
    else
        session_submit_first(&undo->store->session, &undo->request);
}

void undo_submit(struct store_worker *store, struct slice command, struct slice reply)
{
    if (reply.size == 0 || reply.data[0] == '-')
        return;
    struct undo undo = {.store = store, .flags = REQUEST_UNDO};
    message_put_undo(&undo.command, command, reply);
    submit(undo);
}

void undo_watches(struct store_worker *store, struct buffer *watches)
{
    submit((struct undo){.store = store, .flags = REQUEST_ATOMIC, .watches = *watches});
    *watches = (struct buffer){0};
}

/* Every message acknowledges, so any of these requests will do, even one that does nothing. */
void undo_prevent(struct store_worker *store)
{
    const struct store_request *first = session_first_waiting(&store->session);
    if (!first || first->handlers != &handlers)
        submit((struct undo){.store = store, .flags = REQUEST_ATOMIC});
}

void undo_for_held_job(struct store_worker *store, enum request_flag flag, struct buffer *contents)
{
    submit((struct undo){.store = store, .flags = flag, .command = *contents});
}

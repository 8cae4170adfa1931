#include "server/commands/undo.h"

#include "common/memory.h"

struct undo {
    struct store_request request;
    struct store_worker *store;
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
    wire->flags = wire->commands.size > 0 ? REQUEST_UNDO : REQUEST_ATOMIC;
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
    if (undo_of(request)->command.size > 0)
        log_error(undo_of(request)->store->clients->log,
                  "a job that was taken for a client that had gone may not have been put back");
    on_response(request, NULL);
}

/* The last job that was taken goes back first, which restores their order. */
static void submit(struct undo contents)
{
    static const struct request_handlers handlers = {fill, on_response, NULL, on_lost};
    struct undo *undo = memory_new(sizeof(*undo));
    *undo = contents;
    undo->request.handlers = &handlers;
    store_worker_weigh(undo->store, &undo->weight, undo->command.size + undo->watches.size);
    session_submit_first(&undo->store->session, &undo->request);
}

void undo_submit(struct store_worker *store, struct slice command, struct slice reply)
{
    struct wire_command wire;
    if (reply.size == 0 || reply.data[0] == '-' || !message_next_command(&command, &wire))
        return;
    struct argument_list *arguments = &store->arguments;
    message_split_arguments(&wire, arguments);
    arguments->each =
        memory_grow(arguments->each, &arguments->capacity, wire.count + 1, sizeof(struct slice));
    arguments->each[wire.count] = reply;

    struct undo undo = {.store = store};
    message_put_command(&undo.command, 0, wire.database, arguments->each, wire.count + 1);
    submit(undo);
}

void undo_watches(struct store_worker *store, struct buffer *watches)
{
    submit((struct undo){.store = store, .watches = *watches});
    *watches = (struct buffer){0};
}

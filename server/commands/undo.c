#include "server/commands/undo.h"

#include "common/memory.h"

struct undo {
    struct store_request request;
    struct store_worker *store;
    struct buffer command;
    size_t weight;
};

static struct undo *undo_of(struct store_request *request)
{
    return CONTAINER_OF(request, struct undo, request);
}

static bool fill(struct store_request *request, struct wire_request *wire)
{
    wire->flags = REQUEST_UNDO;
    wire->commands = buffer_slice(&undo_of(request)->command);
    return true;
}

static void on_response(struct store_request *request, const struct wire_response *response UNUSED)
{
    struct undo *undo = undo_of(request);
    store_worker_weigh(undo->store, &undo->weight, 0);
    buffer_fini(&undo->command);
    free(undo);
}

static void on_lost(struct store_request *request)
{
    log_error(undo_of(request)->store->clients->log,
              "a job that was taken for a client that had gone may not have been put back");
    on_response(request, NULL);
}

void undo_submit(struct store_worker *store, struct slice command, struct slice reply)
{
    static const struct request_handlers handlers = {fill, on_response, NULL, on_lost};
    struct wire_command wire;
    if (reply.size == 0 || reply.data[0] == '-' || !message_next_command(&command, &wire))
        return;
    struct argument_list *arguments = &store->arguments;
    message_split_arguments(&wire, arguments);
    arguments->each =
        memory_grow(arguments->each, &arguments->capacity, wire.count + 1, sizeof(struct slice));
    arguments->each[wire.count] = reply;

    struct undo *undo = NEW(struct undo);
    *undo = (struct undo){.request.handlers = &handlers, .store = store};
    message_put_command(&undo->command, 0, wire.database, arguments->each, wire.count + 1);
    store_worker_weigh(store, &undo->weight, undo->command.size);
    /* The last job that was taken goes back first, which restores their order. */
    session_submit_first(&store->session, &undo->request);
}

#include "server/store/replica.h"

#include <errno.h>

#include "server/store/disk/store_space.h"
#include "server/store/follower.h"
#include "server/store/session.h"

/* How far a backup can be behind. */
#define CHECKPOINT_US (100 * MILLISECOND_US)
#define CHECKPOINT_SIZE (16 * MIB)
/* With fewer requests than this, a commit's fixed cost is more than running them early saves. */
#define RUN_AHEAD_SIZE (64 * KIB)

/* After a failed commit of the only copy. If the next fails too, a request may be the cause, so the
 * pause is long enough for sessions to give theirs up. */
#define FIRST_RETRY_US (100 * MILLISECOND_US)
#define LATER_RETRY_US (SESSION_PATIENCE_US + SECOND_US)
#define RECENT_FAILURE_US (2 * SECOND_US)

#define VIEW_STEP_US (10 * MILLISECOND_US)
#define VIEW_REST_US SECOND_US

struct input {
    uint64_t peer;
    struct blob *message; /* NULL for news of the peer */
    enum peer_state state;
};

void replica_tell_status(struct replica *replica)
{
    const struct keyspace *keyspace = replica->server.keyspace;
    const struct replica_folder *folder = &replica->options.folder;
    replica->status.epoch = replica->server.epoch;
    if (keyspace)
        replica->status.store = keyspace->summary.identity;
    if (keyspace && replica->options.is_replicated) {
        struct store_space *space = records_space(keyspace->records);
        space->log_margin = folder->margin(folder->context);
        replica->status.capacity = MAX(1, store_space_capacity(space) / MIB * MIB);
    }
    replica->options.on_status(replica->options.context, &replica->status);
}

void replica_fail(struct replica *replica)
{
    if (replica->options.is_replicated) {
        replica->has_failed = true;
        replica->options.to_consensus(replica->options.context,
                                      (struct machine_event){.type = MACHINE_FAILED});
        return;
    }
    bool is_again =
        replica->retried_us != 0 && replica->retried_us + RECENT_FAILURE_US > replica->now_us;
    replica->retry_us = replica->now_us + (is_again ? LATER_RETRY_US : FIRST_RETRY_US);
}

static void on_epoch(void *context, uint64_t epoch UNUSED, bool has_failed)
{
    struct replica *replica = context;
    replica->view_us = 0;
    keyspace_pass_reset(&replica->pass);
    replica_tell_status(replica);
    if (has_failed)
        replica_fail(replica);
}

static void send_message(void *context, uint64_t peer, struct blob *message)
{
    const struct replica *replica = context;
    replica->options.send(replica->options.context, peer, message);
}

static void propose(void *context, uint64_t number, struct blob *changes)
{
    const struct replica *replica = context;
    replica->options.to_consensus(replica->options.context,
                                  (struct machine_event){MACHINE_PROPOSAL, number, changes, NULL});
}

static void publish(void *context, struct blob *publication)
{
    const struct replica *replica = context;
    replica->options.publish(replica->options.context, publication);
}

void replica_init(struct replica *replica, const struct replica_options *options,
                  struct keyspace *keyspace)
{
    struct server_options for_server = options->server;
    for_server.context = replica;
    for_server.send = send_message;
    for_server.on_epoch = on_epoch;
    for_server.publish = publish;
    for_server.propose = options->is_replicated ? propose : NULL;
    *replica = (struct replica){.options = *options, .inbox = RING_OF(struct input)};
    server_init(&replica->server, &for_server);
    server_set_keyspace(&replica->server, keyspace);
}

static struct records *records_of(const struct replica *replica)
{
    return replica->server.keyspace && !replica->has_failed ? replica->server.keyspace->records
                                                            : NULL;
}

/* One that fails loses nothing of the only copy, whose redo file has it all. */
static void checkpoint(struct replica *replica)
{
    struct records *records = records_of(replica);
    if (!records || !records_needs_checkpoint(records))
        return;
    replica->checkpoint_us = 0;
    int result = server_checkpoint(&replica->server);
    if (replica->options.is_replicated && result < 0)
        replica_fail(replica);
    else if (replica->options.is_replicated)
        follower_tell_position(replica, MACHINE_STORED, 0);
}

void replica_fini(struct replica *replica, bool should_save)
{
    if (should_save && replica->server.epoch != 0)
        server_set_open(&replica->server, false);
    if (should_save)
        checkpoint(replica);
    for (struct input *input; (input = ring_at(&replica->inbox, 0)); ring_pop(&replica->inbox))
        blob_unref(input->message);
    ring_fini(&replica->inbox);
    keyspace_pass_reset(&replica->pass);
    follower_fini(replica);
    server_fini(&replica->server);
}

void replica_set_open(struct replica *replica, bool is_open)
{
    replica->should_serve = is_open;
    if (!is_open || replica->retry_us == 0)
        server_set_open(&replica->server, is_open);
}

static void open_at_first_use(struct replica *replica)
{
    const struct replica_folder *folder = &replica->options.folder;
    struct buffer error = {0};
    server_set_keyspace(&replica->server, folder->open(folder->context, &error));
    if (!replica->server.keyspace) {
        snprintf(replica->status.failure, sizeof(replica->status.failure), "%.*s", (int)error.size,
                 error.data);
        replica->retry_us = replica->now_us + FIRST_RETRY_US;
    }
    replica_tell_status(replica);
    buffer_fini(&error);
}

void replica_on_message(struct replica *replica, uint64_t peer, struct blob *message)
{
    replica->inbox_size += message->bytes.size;
    *(struct input *)ring_push(&replica->inbox) =
        (struct input){peer, blob_ref(message), PEER_PRESENT};
}

void replica_on_peer(struct replica *replica, uint64_t peer, enum peer_state state)
{
    *(struct input *)ring_push(&replica->inbox) = (struct input){peer, NULL, state};
}

static void take_inputs(struct replica *replica, uint64_t wall_us)
{
    struct server *server = &replica->server;
    replica->inbox_size = 0;
    for (struct input *input; (input = ring_at(&replica->inbox, 0)); ring_pop(&replica->inbox)) {
        if (input->message && !server->keyspace && server->epoch != 0 && replica->retry_us == 0)
            open_at_first_use(replica);
        if (!input->message)
            server_on_peer(server, input->peer, input->state);
        else if (server->keyspace)
            server_on_message(server, input->peer, input->message, wall_us);
        blob_unref(input->message);
    }
}

static void retry(struct replica *replica)
{
    replica->retry_us = 0;
    replica->retried_us = replica->now_us;
    replica->status.failure[0] = '\0';
    server_set_open(&replica->server, replica->should_serve);
}

static void tell_view(const struct replica *replica, struct records *records)
{
    const struct keyspace_pass *pass = &replica->pass;
    struct buffer bytes = {0};
    *(struct store_view *)buffer_extend(&bytes, sizeof(struct store_view)) =
        (struct store_view){.is_served = replica->server.epoch != 0,
                            .keys = pass->found,
                            .store_bytes = records ? records_space(records)->contents_size : 0,
                            .waiters = replica->server.blocked.count,
                            .streams_size = pass->streams.size};
    buffer_append(&bytes, buffer_slice(&pass->streams));
    struct blob *view = blob_from_buffer(&bytes);
    replica->options.on_view(replica->options.context, view);
    blob_unref(view);
}

static void update_view(struct replica *replica)
{
    struct server *server = &replica->server;
    struct records *records = server->epoch != 0 ? records_of(replica) : NULL;
    if (records && records_are_removed(records))
        records_fail(server_begin(server)->records, -ENOENT);
    replica->view_us = replica->now_us + VIEW_STEP_US;
    if (records && replica->options.on_view &&
        !keyspace_pass_step(&replica->pass, server_begin(server), replica->now_us))
        return;
    if (replica->options.on_view)
        tell_view(replica, records);
    if (replica->options.is_replicated)
        replica_tell_status(replica);
    keyspace_pass_reset(&replica->pass);
    replica->view_us = replica->now_us + VIEW_REST_US;
}

/* The only copy sees to large commits, and to its room, as it makes them. */
static bool is_checkpoint_due(struct replica *replica)
{
    struct records *records = records_of(replica);
    if (!records || !records_is_ahead(records)) {
        replica->checkpoint_us = 0;
        return replica->server.wants_checkpoint = false;
    }
    if (replica->checkpoint_us == 0)
        replica->checkpoint_us = replica->now_us + CHECKPOINT_US;
    struct store_space *space = records_space(records);
    return replica->now_us >= replica->checkpoint_us || replica->server.wants_checkpoint ||
           (replica->options.is_replicated &&
            (space->added_size >= CHECKPOINT_SIZE || !store_space_is_ample(space)));
}

/* LMDB cannot commit part of a transaction, so before a checkpoint the server stops running ahead.
 */
uint64_t replica_advance(struct replica *replica, uint64_t now_us, uint64_t wall_us)
{
    struct server *server = &replica->server;
    replica->now_us = now_us;
    if (replica->retry_us != 0 && now_us >= replica->retry_us)
        retry(replica);
    bool is_due = is_checkpoint_due(replica);
    bool may_run_ahead = !is_due && replica->inbox_size >= RUN_AHEAD_SIZE;
    if (server_count_unconfirmed(server) > (may_run_ahead ? 1 : 0))
        return UINT64_MAX;
    if (is_due)
        checkpoint(replica);
    if (replica->options.is_replicated && records_of(replica))
        records_space(records_of(replica))->least_capacity = replica->least_capacity;
    if (now_us >= replica->view_us)
        update_view(replica);
    take_inputs(replica, wall_us);
    if (server_run_turn(server, wall_us))
        return now_us;

    uint64_t next_us =
        MIN(replica->view_us, replica->retry_us != 0 ? replica->retry_us : UINT64_MAX);
    is_due = is_checkpoint_due(replica);
    if (replica->checkpoint_us == 0 || !records_needs_checkpoint(records_of(replica)))
        return next_us;
    return MIN(next_us, is_due ? now_us : replica->checkpoint_us);
}

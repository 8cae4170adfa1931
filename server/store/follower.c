#include "server/store/follower.h"

/* Epochs of a later term are greater, so that nodes can tell the present leader from a deposed one.
 */
#define EPOCHS_PER_TERM ((uint64_t)1 << 20)

static void tell(struct replica *replica, struct machine_event event)
{
    replica->options.to_consensus(replica->options.context, event);
    blob_unref(event.data);
    blob_unref(event.position);
}

void follower_tell_position(struct replica *replica, enum machine_event_type type, uint64_t number)
{
    struct slice position =
        replica->has_failed ? SLICE("") : records_position(replica->server.keyspace->records);
    tell(replica, (struct machine_event){type, number, NULL, blob_copy(position)});
}

static bool succeeded(struct replica *replica, int result)
{
    if (result < 0)
        log_error(replica->options.server.log, "cannot write the queue store: %s",
                  strerror(-result));
    return result >= 0;
}

static void end_refill(struct replica *replica, bool is_complete)
{
    const struct replica_folder *folder = &replica->options.folder;
    records_close(replica->refill);
    replica->refill = NULL;
    replica->is_refill_broken = false;
    buffer_fini(&replica->unrefilled);
    if (folder->end_refill(folder->context, is_complete) < 0 && is_complete)
        replica->has_failed = true;
}

void follower_fini(struct replica *replica)
{
    records_close(replica->refill);
    buffer_fini(&replica->unrefilled);
    buffer_fini(&replica->unapplied);
}

static void on_apply(struct replica *replica, struct machine_event order)
{
    struct keyspace *keyspace = replica->server.keyspace;
    keyspace_invalidate(keyspace);
    if (!succeeded(replica,
                   records_apply(keyspace->records, &replica->unapplied, order.data->bytes)))
        replica_fail(replica);
    else if (order.position)
        records_set_position(keyspace->records, order.position->bytes);
}

static void on_refill(struct replica *replica, struct slice changes)
{
    const struct replica_folder *folder = &replica->options.folder;
    if (replica->is_refill_broken)
        return;
    if (!replica->refill)
        replica->refill = folder->open_refill(folder->context);
    if (!replica->refill ||
        !succeeded(replica, records_apply(replica->refill, &replica->unrefilled, changes))) {
        replica->is_refill_broken = true;
        replica_fail(replica);
    }
}

static void on_read(struct replica *replica, struct machine_event order)
{
    struct records *records = replica->server.keyspace->records;
    struct buffer cursor = {0}, changes = {0};
    buffer_append(&cursor, order.data->bytes);
    records_begin(records);
    records_export(records, &cursor, replica->options.folder.piece_size, &changes);
    if (succeeded(replica, records_commit(records)))
        tell(replica,
             (struct machine_event){MACHINE_RECORDS, order.number, blob_from_buffer(&changes),
                                    blob_from_buffer(&cursor)});
    else
        replica_fail(replica);
    buffer_fini(&changes);
    buffer_fini(&cursor);
}

static void on_confirm(struct replica *replica, struct machine_event order)
{
    server_confirm(&replica->server, order.number);
    if (server_count_unconfirmed(&replica->server) == 0)
        records_set_position(replica->server.keyspace->records, order.position->bytes);
}

static int store_position(struct records *records, struct slice position)
{
    int result = records_checkpoint(records);
    if (result < 0)
        return result;
    records_set_position(records, position);
    return records_checkpoint(records);
}

/* In one commit, so that a crash leaves either the store as it was or a replicated one. */
static int found(struct keyspace *keyspace, struct slice position, uint64_t wall_us)
{
    records_set_position(keyspace->records, position);
    keyspace_begin(keyspace);
    if (keyspace->summary.identity.id == 0)
        keyspace_set_identity(keyspace, store_identity_new(wall_us));
    int result = keyspace_commit(keyspace);
    buffer_fini(records_changes(keyspace->records));
    if (result < 0)
        return result;
    records_set_position(keyspace->records, position);
    return records_checkpoint(keyspace->records);
}

static void close_store(struct replica *replica)
{
    keyspace_close(replica->server.keyspace);
    server_set_keyspace(&replica->server, NULL);
}

static void install(struct replica *replica, struct slice position)
{
    bool is_complete = replica->refill && !replica->is_refill_broken &&
                       succeeded(replica, store_position(replica->refill, position));
    if (is_complete)
        close_store(replica);
    replica->has_failed = !is_complete;
    end_refill(replica, is_complete);
}

/* After a failure only the files themselves tell what they hold. */
static void reopen(struct replica *replica, struct machine_event order, uint64_t wall_us)
{
    const struct replica_folder *folder = &replica->options.folder;
    struct server *server = &replica->server;
    if (server->epoch != 0)
        server_set_open(server, false);
    buffer_fini(&replica->unapplied);
    if (replica->has_failed)
        close_store(replica);
    replica->has_failed =
        server->keyspace && !succeeded(replica, records_rewind(server->keyspace->records));
    if (order.type == MACHINE_INSTALL)
        install(replica, order.position->bytes);
    if (!server->keyspace) {
        struct buffer error = {0};
        server_set_keyspace(server, folder->open(folder->context, &error));
        replica->has_failed |= !server->keyspace;
        buffer_fini(&error);
    }
    if (order.type == MACHINE_FOUND && !replica->has_failed)
        replica->has_failed =
            !succeeded(replica, found(server->keyspace, order.position->bytes, wall_us));
    if (!replica->has_failed) {
        keyspace_invalidate(server->keyspace);
        keyspace_begin(server->keyspace);
        replica->has_failed = !succeeded(replica, keyspace_commit(server->keyspace));
    }
    replica_tell_status(replica);
    follower_tell_position(replica, MACHINE_OPENED,
                           replica->has_failed             ? MACHINE_IS_UNUSABLE
                           : replica->status.store.id != 0 ? MACHINE_HAS_STORE
                                                           : MACHINE_IS_EMPTY);
}

static void lead(struct replica *replica, uint64_t term)
{
    struct server *server = &replica->server;
    server->last_epoch = MAX(server->last_epoch, term * EPOCHS_PER_TERM);
    server->may_have_garbage = true;
    server_set_open(server, true);
}

void follower_on_order(struct replica *replica, struct machine_event order, uint64_t wall_us)
{
    if (order.type == MACHINE_REWIND || order.type == MACHINE_FOUND ||
        order.type == MACHINE_INSTALL)
        reopen(replica, order, wall_us);
    else if (order.type == MACHINE_REFILL)
        on_refill(replica, order.data->bytes);
    else if (order.type == MACHINE_DISCARD)
        end_refill(replica, false);
    else if (replica->has_failed)
        return;
    else if (order.type == MACHINE_APPLY)
        on_apply(replica, order);
    else if (order.type == MACHINE_LEAD)
        lead(replica, order.number);
    else if (order.type == MACHINE_CONFIRM)
        on_confirm(replica, order);
    else if (order.type == MACHINE_READ)
        on_read(replica, order);
    if (order.type == MACHINE_APPLY || order.type == MACHINE_REFILL)
        tell(replica, (struct machine_event){MACHINE_TAKEN, order.data->bytes.size, NULL, NULL});
}

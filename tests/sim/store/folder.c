#include "tests/sim/store/folder.h"

#include <errno.h>

#include "tests/sim/store/audit.h"
#include "tests/sim/store/process.h"

static enum fate decide(void *context)
{
    const struct host *host = context;
    return host->process ? process_on_disk_operation(host->process) : FATE_SUCCEEDS;
}

static void on_position(void *host, struct slice position, uint64_t digest)
{
    audit_position(host, position, digest);
}

void host_folder_init(struct host *host)
{
    struct hazard hazard = {host, decide};
    struct dice dice = {world_random(host->world, UINT64_MAX)};
    host->log_file = (struct memory_file){.hazard = hazard, .dice = dice};
    host->store = host->refill =
        (struct records_file){.hazard = hazard, .dice = dice, .on_position = on_position};
}

void host_folder_erase(struct host *host, unsigned parts)
{
    if (parts & FOLDER_LOG)
        memory_file_erase(&host->log_file);
    if (parts & FOLDER_RECORDS) {
        records_file_erase(&host->store);
        records_file_erase(&host->refill);
    }
}

bool host_folder_has_log(struct host *host)
{
    struct wal wal;
    struct wal_disk disk = memory_file_disk(&host->log_file, host->world->climate.segment_size);
    wal_open(&wal, &disk);
    wal_close(&wal);
    return wal.id != 0;
}

static struct keyspace *open_main(void *context, struct buffer *error)
{
    struct host *host = context;
    struct keyspace *keyspace;
    CHECK(keyspace_open(&keyspace, &(struct records_options){.directory = host->store.directory},
                        error) == 0);
    if (keyspace->summary.identity.id != 0 || host->process->wiring.options.is_replicated)
        return keyspace;
    keyspace_begin(keyspace);
    keyspace_set_identity(keyspace, store_identity_new(host->world->now_us));
    CHECK(keyspace_commit(keyspace) == 0 && records_checkpoint(keyspace->records) == 0);
    return keyspace;
}

static struct records *open_refill(void *context)
{
    struct host *host = context;
    struct records *records;
    records_file_erase(&host->refill);
    records_open(&records, &(struct records_options){.directory = host->refill.directory}, NULL);
    return records;
}

static int end_refill(void *context, bool is_complete)
{
    struct host *host = context;
    enum fate fate = is_complete ? decide(host) : FATE_IS_VOID;
    if (fate == FATE_SUCCEEDS || (fate == FATE_BREAKS_OFF && world_chance(host->world, 50)))
        records_file_move(&host->store, &host->refill);
    records_file_erase(&host->refill);
    return is_complete && fate != FATE_SUCCEEDS ? -EIO : 0;
}

static size_t margin(void *host UNUSED)
{
    return 0;
}

struct replica_folder host_folder_functions(struct host *host)
{
    return (struct replica_folder){
        host, host->world->climate.piece_size, open_main, open_refill, end_refill, margin};
}

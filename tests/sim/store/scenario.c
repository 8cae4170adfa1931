#include "tests/sim/store/scenario.h"

#include "tests/sim/store/clients.h"
#include "tests/sim/store/faults.h"
#include "tests/sim/store/folder.h"
#include "tests/sim/store/operator.h"

#define STEP_US (50 * MILLISECOND_US)
/* A copy rests for 5 s after a failure, and waits for 10 s for a founder that has gone. */
#define RECOVERY_US (30 * SECOND_US)

static host_set pick_some(struct world *world, host_set from, unsigned count)
{
    host_set picked = 0;
    while (host_set_count(picked) < count)
        picked |= world_pick(world, from & ~picked)->bit;
    return picked;
}

static host_set choose_new_names(struct world *world)
{
    host_set named = world->named;
    host_set others = ALL_HOSTS & ~named;
    unsigned count = host_set_count(named);
    if (count > 1 && world_chance(world, 40)) {
        host_set dropped = pick_some(world, named, 1);
        return (named & ~dropped) | pick_some(world, others, 1);
    }
    return count == 5 ? pick_some(world, named, 3) : named | pick_some(world, others, 2);
}

static unsigned choose_parts(struct world *world)
{
    return (unsigned)DICE_PICK(&world->dice, FOLDER_LOG, FOLDER_RECORDS,
                               FOLDER_LOG | FOLDER_RECORDS, FOLDER_LOG | FOLDER_RECORDS);
}

/* Its own clients go on reading, while the others elect another and write. */
static void cut_off_leader(struct world *world)
{
    struct climate usual = world->climate;
    struct host *leader = faults_find_leader(world);
    if (!leader)
        return;
    world->climate.readers = leader->bit;
    world->climate.think_us = world->climate.notice_us = 100 * MILLISECOND_US;
    clients_set_workload(world->clients, WORKLOAD_MIXED);
    world_run_for(world, 200 * MILLISECOND_US);
    faults_isolate(world, leader->bit);
    world_run_for(world, SECOND_US);
    world->climate = usual;
}

static void make_trouble(struct cluster_operator *admin)
{
    struct world *world = admin->world;
    uint64_t pause_us = DICE_PICK(&world->dice, 150, 400, 1000) * MILLISECOND_US;
    uint64_t rename_percent =
        host_set_count(world->named) == 1 ? 30 : DICE_PICK(&world->dice, 0, 50);
    uint64_t loss_percent = DICE_PICK(&world->dice, 0, 10, 30);
    for (uint64_t end_us = world->now_us + 5 * SECOND_US; world->now_us < end_us;) {
        operator_advance(admin);
        if (world_chance(world, rename_percent))
            operator_rename(admin, choose_new_names(world));
        if (world_chance(world, loss_percent)) {
            struct host *host = world_pick(world, admin->hosts);
            operator_lose_disk(admin, host, choose_parts(world));
        }
        faults_strike(world, admin->hosts);
        world_run_for(world, world_random(world, pause_us));
    }
}

static void await_service(struct world *world, host_set hosts, enum workload workload)
{
    clients_set_workload(world->clients, workload);
    for (uint64_t since_us = world->now_us; !clients_are_served(world->clients, hosts, since_us);) {
        if (world->now_us > since_us + RECOVERY_US)
            world_fail(world, "service: some client of the set %#x gets none", hosts);
        world_run_for(world, STEP_US);
    }
}

static void await_membership(struct cluster_operator *admin)
{
    struct world *world = admin->world;
    for (uint64_t end_us = world->now_us + RECOVERY_US;; world_run_for(world, STEP_US)) {
        operator_start_all(admin);
        operator_advance(admin);
        bool is_stopping = false;
        FOR_EACH_HOST (host, world, admin->hosts)
            is_stopping |= host->process->stop_deadline_us != 0;
        if (operator_is_content(admin) && !is_stopping)
            return;
        if (world->now_us > end_us)
            world_fail(world, "membership: the voters are not those that queue-node names");
    }
}

static bool are_copies_equal(struct world *world)
{
    const struct records_file *first = &world->hosts[__builtin_ctz(world->named)].store;
    FOR_EACH_HOST (host, world, world->named)
        if (host->store.table.digest != first->table.digest ||
            !slice_equal(buffer_slice(&host->store.position), buffer_slice(&first->position)))
            return false;
    return true;
}

static void await_equal_copies(struct world *world)
{
    for (uint64_t end_us = world->now_us + RECOVERY_US; !are_copies_equal(world);) {
        if (world->now_us > end_us)
            world_fail(world, "copies: some never catch up");
        world_run_for(world, STEP_US);
    }
}

/* A refill fetches one piece in each round trip, and starts again if it falls behind by more than
 * the log holds. */
static bool can_refill_under_load(const struct climate *climate)
{
    return climate->max_log_size >= 256 * KIB &&
           climate->turn_us + climate->latency_us <= 3 * MILLISECOND_US;
}

static void recover(struct cluster_operator *admin)
{
    struct world *world = admin->world;
    faults_heal(world);
    if (!can_refill_under_load(&world->climate))
        clients_set_workload(world->clients, WORKLOAD_NONE);
    await_membership(admin);
    await_service(world, admin->hosts, WORKLOAD_PUSH);
    await_service(world, admin->hosts, WORKLOAD_SURVEY);
    await_equal_copies(world);
    clients_check_history(world->clients);
}

/* Whatever the faults have left behind, a bare majority must be enough. */
static void serve_with_majority(struct cluster_operator *admin)
{
    struct world *world = admin->world;
    if (admin->earlier != 0 || admin->empty != 0 || !admin->has_been_content)
        return;
    host_set down = pick_some(world, world->named, operator_count_spare(admin));
    faults_heal(world);
    FOR_EACH_HOST (host, world, admin->hosts) {
        if (host->bit & down || (host->process && host->process->stop_deadline_us != 0))
            process_kill(host);
        if (!(host->bit & down))
            process_start(host);
    }
    await_service(world, admin->hosts & ~down, WORKLOAD_PUSH);
    clients_set_workload(world->clients, WORKLOAD_MIXED);
}

/* The store may never serve again, but what it does say must still be true. If no copy is left,
 * only the memory of a node that keeps running can prevent a new, empty store. */
static void lose_majority(struct cluster_operator *admin)
{
    struct world *world = admin->world;
    unsigned count = host_set_count(world->named);
    host_set lost =
        pick_some(world, world->named, count - (unsigned)world_random(world, count / 2 + 1));
    bool is_total = lost == world->named;
    if (is_total && admin->hosts == world->named)
        return;
    clients_set_workload(world->clients, WORKLOAD_MIXED);
    if (!is_total)
        faults_isolate(world, world->named & ~lost);
    world_run_for(world, world_random(world, SECOND_US));
    world->has_lost_store = true;
    FOR_EACH_HOST (host, world, lost) {
        host_trace(host, "loses its disk, beyond the promise");
        process_kill(host);
        host_folder_erase(host, is_total ? FOLDER_LOG | FOLDER_RECORDS : choose_parts(world));
    }
    faults_heal(world);
    operator_start_all(admin);
    world_run_for(world, 2 * SECOND_US);
    clients_check_history(world->clients);
}

void scenario_run(struct world *world)
{
    struct cluster_operator admin;
    host_set named = pick_some(world, ALL_HOSTS, (unsigned)DICE_PICK(&world->dice, 1, 3, 3, 3, 5));
    unsigned other_count = (unsigned)DICE_PICK(&world->dice, 1, 1, 1, 2);
    operator_init(&admin, world, named, pick_some(world, ALL_HOSTS & ~named, other_count));
    if (world_chance(world, 70))
        await_membership(&admin);
    clients_set_workload(world->clients, WORKLOAD_MIXED);
    make_trouble(&admin);
    if (world_chance(world, 30))
        serve_with_majority(&admin);
    recover(&admin);
    if (world_chance(world, 10)) {
        cut_off_leader(world);
        recover(&admin);
    }
    if (world_chance(world, 10))
        lose_majority(&admin);
}

#include "tests/sim/store/faults.h"

#include "tests/sim/store/process.h"

#define MAX_PAUSE_US (1500 * MILLISECOND_US)

/* `hosts` are all that take part. */
typedef void fault(struct host *victim, host_set hosts);

struct host *faults_find_leader(struct world *world)
{
    FOR_EACH_HOST (host, world, ALL_HOSTS)
        if (host->process && process_copy(host->process)->state == COPY_LEADING)
            return host;
    return NULL;
}

void faults_isolate(struct world *world, host_set hosts)
{
    FOR_EACH_HOST (host, world, ALL_HOSTS)
        host->unreachable |= host->bit & hosts ? ~hosts : hosts;
}

static void kill_one(struct host *victim, host_set hosts UNUSED)
{
    process_kill(victim);
    if (world_chance(victim->world, 50))
        process_start(victim);
}

static void stop_one(struct host *victim, host_set hosts UNUSED)
{
    process_stop(victim);
}

static void black_out(struct host *victim, host_set hosts)
{
    struct world *world = victim->world;
    host_set dark = world_chance(world, 25) ? hosts : victim->bit;
    FOR_EACH_HOST (host, world, dark) {
        process_kill(host);
        memory_file_lose_power(&host->log_file);
    }
}

static void break_disk(struct host *victim, host_set hosts UNUSED)
{
    struct dice *dice = &victim->world->dice;
    if (!victim->process)
        return;
    victim->process->steps_to_fault = 1 + dice_below(dice, DICE_PICK(dice, 4, 16, 40));
    victim->process->fault = (enum disk_fault)DICE_PICK(dice, DISK_FAILS, DISK_KILLS, DISK_KILLS,
                                                        DISK_LOSES_POWER, DISK_LOSES_POWER);
}

static void fill_disk(struct host *victim, host_set hosts UNUSED)
{
    host_trace(victim, "has a full disk");
    victim->log_file.is_full = true;
    if (victim->process)
        victim->process->has_had_full_disk = true;
}

static void freeze(struct host *victim, host_set hosts UNUSED)
{
    uint64_t duration_us = world_random(victim->world, MAX_PAUSE_US);
    host_trace(victim, "freezes for %.3f s", (double)duration_us / SECOND_US);
    if (victim->process)
        process_freeze(victim->process, duration_us);
}

static void stall_thread(struct host *victim, host_set hosts UNUSED)
{
    uint64_t duration_us = world_random(victim->world, MAX_PAUSE_US);
    unsigned thread = (unsigned)world_random(victim->world, THREAD_WORKER + 1);
    host_trace(victim, "stalls thread %u for %.3f s", thread, (double)duration_us / SECOND_US);
    if (victim->process)
        thread_stall(&victim->process->threads[thread].is, duration_us);
}

static void mend_network(struct host *victim, host_set hosts UNUSED)
{
    host_trace(victim, "sees all cuts end");
    FOR_EACH_HOST (host, victim->world, ALL_HOSTS)
        host->unreachable = 0;
}

static void partition(struct host *victim, host_set hosts)
{
    host_set side = victim->bit;
    if (world_chance(victim->world, 50))
        side |= world_pick(victim->world, hosts)->bit;
    mend_network(victim, hosts);
    host_trace(victim, "is cut off, in the set %#x", side);
    faults_isolate(victim->world, side);
}

static void cut_one_way(struct host *victim, host_set hosts)
{
    struct world *world = victim->world;
    host_set others = world_chance(world, 50) ? hosts : world_pick(world, hosts)->bit;
    bool is_deaf = world_chance(world, 50);
    host_trace(victim, "cannot %s the set %#x", is_deaf ? "hear" : "reach", others);
    if (!is_deaf)
        victim->unreachable |= others;
    FOR_EACH_HOST (host, world, is_deaf ? others : 0)
        host->unreachable |= victim->bit;
}

static void free_disks(struct host *victim, host_set hosts)
{
    FOR_EACH_HOST (host, victim->world, hosts)
        host->log_file.is_full = false;
}

void faults_strike(struct world *world, host_set hosts)
{
    static fault *const faults[] = {kill_one,     stop_one,     black_out,    break_disk,
                                    break_disk,   fill_disk,    freeze,       stall_thread,
                                    stall_thread, partition,    partition,    cut_one_way,
                                    mend_network, mend_network, mend_network, free_disks};
    FOR_EACH_HOST (host, world, hosts) {
        if (host->process || !world_chance(world, 60))
            continue;
        process_start(host);
        /* Founding, recovery and refills come soon after a start. */
        if (world_chance(world, 20))
            break_disk(host, hosts);
    }
    struct host *leader = world_chance(world, 40) ? faults_find_leader(world) : NULL;
    struct host *victim = leader ? leader : world_pick(world, hosts);
    faults[world_random(world, COUNT_OF(faults))](victim, hosts);
}

void faults_heal(struct world *world)
{
    struct climate *climate = &world->climate;
    host_trace(world->hosts, "sees all faults end");
    climate->drop_percent = climate->repeat_percent = climate->straggle_percent = 0;
    FOR_EACH_HOST (host, world, ALL_HOSTS) {
        host->unreachable = 0;
        host->log_file.is_full = false;
        if (host->process)
            process_heal(host->process);
    }
}

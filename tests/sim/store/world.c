#include "tests/sim/store/world.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/memory.h"
#include "tests/sim/store/audit.h"
#include "tests/sim/store/clients.h"
#include "tests/sim/store/folder.h"
#include "tests/sim/store/network.h"
#include "tests/sim/store/process.h"

static struct climate draw_climate(struct dice *dice)
{
    struct climate climate = {0};
    climate.segment_size = DICE_PICK(dice, 16, 16, 32, 64) * KIB;
    climate.max_log_size = DICE_PICK(dice, 2, 8, 32, 256) * KIB;
    climate.piece_size = DICE_PICK(dice, 1, 300, 4000, 16000);
    climate.turn_us = DICE_PICK(dice, 50, 500, 3000);
    climate.sync_us = DICE_PICK(dice, 100, 2000, 15000);
    climate.latency_us = DICE_PICK(dice, 200, 2000, 20000);
    climate.notice_us = DICE_PICK(dice, 100, 500, 2000) * MILLISECOND_US;
    climate.think_us = DICE_PICK(dice, 200, 600, 1500) * MILLISECOND_US;
    climate.readers = dice_chance(dice, 40) ? (host_set)dice_below(dice, ALL_HOSTS) : 0;
    climate.runs_ahead = dice_chance(dice, 50);
    if (dice_chance(dice, 60)) {
        climate.drop_percent = DICE_PICK(dice, 0, 2, 15);
        climate.repeat_percent = DICE_PICK(dice, 0, 2, 15);
        climate.straggle_percent = DICE_PICK(dice, 1, 5, 20);
    }
    return climate;
}

struct world *world_new(uint64_t seed)
{
    struct world *world = NEW(struct world);
    world->dice.state = seed;
    world->is_tracing = getenv("SIM_TRACE") != NULL;
    world->climate = draw_climate(&world->dice);
    list_init(&world->timers);
    list_init(&world->processes);
    for (unsigned i = 0; i < HOST_COUNT; i++) {
        world->hosts[i] = (struct host){.world = world, .bit = 1U << i, .name = {(char)('a' + i)}};
        host_folder_init(&world->hosts[i]);
    }
    world->network = network_new(world);
    world->clients = clients_new(world);
    world->audit = audit_new(world);
    return world;
}

void world_free(struct world *world)
{
    FOR_EACH_HOST (host, world, ALL_HOSTS) {
        process_kill(host);
        host_folder_erase(host, FOLDER_LOG | FOLDER_RECORDS);
    }
    network_free(world->network);
    clients_free(world->clients);
    audit_free(world->audit);
    for (struct list *link; (link = list_pop(&world->processes));)
        free(CONTAINER_OF(link, struct process, link));
    free(world);
}

static struct timer *timer_of(struct list *link)
{
    return CONTAINER_OF(link, struct timer, link);
}

void timer_init(struct timer *timer, void (*run)(struct timer *timer))
{
    timer->run = run;
    list_init(&timer->link);
}

void timer_set(struct world *world, struct timer *timer, uint64_t due_us)
{
    list_remove(&timer->link);
    timer->due_us = MAX(due_us, world->now_us);
    struct list *later = world->timers.next;
    while (later != &world->timers && timer_of(later)->due_us <= timer->due_us)
        later = later->next;
    list_append(later, &timer->link);
}

void world_run_for(struct world *world, uint64_t duration_us)
{
    uint64_t end_us = world->now_us + duration_us;
    while (!list_is_empty(&world->timers) && timer_of(world->timers.next)->due_us <= end_us) {
        struct timer *timer = timer_of(list_pop(&world->timers));
        world->now_us = timer->due_us;
        timer->run(timer);
    }
    world->now_us = end_us;
}

struct host *world_pick(struct world *world, host_set set)
{
    CHECK(set != 0);
    for (uint64_t skipped = world_random(world, host_set_count(set)); skipped > 0; skipped--)
        set &= set - 1;
    return &world->hosts[__builtin_ctz(set)];
}

void host_trace(const struct host *host, const char *format, ...)
{
    if (!host->world->is_tracing)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%10.6f %s ", (double)host->world->now_us / SECOND_US, host->name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

void world_fail(const struct world *world, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "At %.6f s, ", (double)world->now_us / SECOND_US);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

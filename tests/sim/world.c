#include "tests/sim/world.h"

#include <inttypes.h>
#include <stdarg.h>

#include "common/memory.h"

struct event {
    uint64_t due_us;
    uint64_t step;
    void (*run)(void *subject);
    void *subject;
};

static bool is_before(const struct event *a, const struct event *b)
{
    return a->due_us != b->due_us ? a->due_us < b->due_us : a->step < b->step;
}

/* The events are a binary heap. */
void sim_schedule(struct sim *sim, uint64_t delay_us, void (*run)(void *subject), void *subject)
{
    struct event event = {sim->now_us + delay_us, ++sim->step, run, subject};
    size_t hole = sim->event_count++;
    sim->events = memory_grow(sim->events, &sim->event_capacity, sim->event_count, sizeof(event));
    for (; hole > 0 && is_before(&event, &sim->events[(hole - 1) / 2]); hole = (hole - 1) / 2)
        sim->events[hole] = sim->events[(hole - 1) / 2];
    sim->events[hole] = event;
}

static struct event take_first(struct sim *sim)
{
    struct event *events = sim->events;
    struct event first = events[0];
    struct event last = events[--sim->event_count];
    size_t hole = 0;
    for (size_t child = 1; child < sim->event_count; hole = child, child = 2 * hole + 1) {
        child += child + 1 < sim->event_count && is_before(&events[child + 1], &events[child]);
        if (!is_before(&events[child], &last))
            break;
        events[hole] = events[child];
    }
    events[hole] = last;
    return first;
}

void sim_advance_us(struct sim *sim, uint64_t duration_us)
{
    uint64_t until_us = sim->now_us + duration_us;
    while (sim->event_count > 0 && sim->events[0].due_us <= until_us) {
        struct event event = take_first(sim);
        sim->now_us = event.due_us;
        event.run(event.subject);
    }
    sim->now_us = until_us;
}

void sim_advance_ms(struct sim *sim, uint64_t duration_ms)
{
    sim_advance_us(sim, duration_ms * MILLISECOND_US);
}

uint64_t sim_now_us(const struct sim *sim)
{
    return sim->now_us;
}

/* SplitMix64, which gives unrelated runs for neighbouring seeds. */
uint64_t sim_random(struct sim *sim, uint64_t bound)
{
    uint64_t mixed = sim->random += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (mixed ^ mixed >> 31) % bound;
}

uint64_t sim_between(struct sim *sim, uint64_t least, uint64_t most)
{
    return least + sim_random(sim, most - least + 1);
}

bool sim_chance(struct sim *sim, unsigned percent)
{
    return percent > 0 && sim_random(sim, 100) < percent;
}

void sim_trace(const struct process *process, const char *format, ...)
{
    if (!process->sim->is_tracing)
        return;
    uint64_t now_us = process->sim->now_us;
    printf("%3" PRIu64 ".%06" PRIu64 " %-4s ", now_us / SECOND_US, now_us % SECOND_US,
           process->name);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
}

void pointers_push(struct ring *ring, void *pointer)
{
    *(void **)ring_push(ring) = pointer;
}

void pointers_remove(struct ring *ring, const void *pointer)
{
    size_t index = 0;
    while (pointers_at(ring, index) != pointer)
        CHECK(++index < ring->count);
    *(void **)ring_at(ring, index) = pointers_at(ring, 0);
    ring_pop(ring);
}

void *table_at(struct ring *table, size_t index)
{
    while (table->count <= index)
        memset(ring_push(table), 0, table->item_size);
    return ring_at(table, index);
}

#include "tests/sim/store/operator.h"

#include "tests/sim/store/folder.h"
#include "tests/sim/store/process.h"

void operator_init(struct cluster_operator *self, struct world *world, host_set named,
                   host_set others)
{
    *self = (struct cluster_operator){.world = world, .hosts = named | others};
    world->named = named;
}

static bool is_voter(const struct host *host)
{
    const struct copy_status *copy = host->process ? process_copy(host->process) : NULL;
    return copy && copy->has_caught_up && configuration_has_voter(&copy->configuration, copy->id);
}

static bool knows_all_voters(struct world *world, const struct host *host)
{
    const struct configuration *known = &process_copy(host->process)->configuration;
    FOR_EACH_HOST (other, world, world->named)
        if (!is_voter(other) || !configuration_has_voter(known, process_copy(other->process)->id))
            return false;
    return known->count == host_set_count(world->named);
}

static host_set find_outdated(const struct cluster_operator *self)
{
    host_set outdated = 0;
    FOR_EACH_HOST (host, self->world, self->hosts)
        if (host->process && host->process->named != self->world->named)
            outdated |= host->bit;
    return outdated;
}

bool operator_is_content(const struct cluster_operator *self)
{
    struct world *world = self->world;
    FOR_EACH_HOST (host, world, host_set_count(world->named) > 1 ? world->named : 0)
        if (!host->process || !knows_all_voters(world, host))
            return false;
    return find_outdated(self) == 0;
}

static void roll_on(struct cluster_operator *self)
{
    host_set outdated = find_outdated(self);
    FOR_EACH_HOST (host, self->world, outdated)
        if (host->process->stop_deadline_us != 0)
            return;
    if (outdated != 0)
        process_stop(world_pick(self->world, outdated));
}

/* A host that is no longer named may stay, with its old copy. */
static void end_change(struct cluster_operator *self)
{
    struct world *world = self->world;
    FOR_EACH_HOST (host, world, self->earlier & ~world->named) {
        if (world_chance(world, 50))
            continue;
        process_kill(host);
        self->hosts &= ~host->bit;
    }
    self->earlier = 0;
}

void operator_advance(struct cluster_operator *self)
{
    roll_on(self);
    if (!operator_is_content(self))
        return;
    self->empty = 0;
    self->has_been_content = true;
    end_change(self);
}

void operator_start_all(struct cluster_operator *self)
{
    FOR_EACH_HOST (host, self->world, self->hosts)
        process_start(host);
}

/* A name that is being replaced counts as a lost disk. */
unsigned operator_count_spare(const struct cluster_operator *self)
{
    unsigned count = host_set_count(self->world->named);
    unsigned earlier = self->earlier != 0 ? host_set_count(self->earlier) : count;
    unsigned lost = host_set_count(self->empty) + (self->earlier != 0 && earlier == count);
    unsigned tolerated = MIN(count, earlier) / 2;
    return tolerated - MIN(tolerated, lost);
}

void operator_lose_disk(struct cluster_operator *self, struct host *host, unsigned parts)
{
    if (operator_count_spare(self) == 0)
        return;
    host_trace(host, "loses%s%s", parts & FOLDER_LOG ? " its log" : "",
               parts & FOLDER_RECORDS ? " its records" : "");
    process_kill(host);
    host_folder_erase(host, parts);
    self->empty |= host->bit & (self->world->named | self->earlier);
}

void operator_rename(struct cluster_operator *self, host_set named)
{
    struct world *world = self->world;
    if (self->earlier != 0 || !operator_is_content(self))
        return;
    host_trace(world->hosts, "sees queue-node change to the set %#x", named);
    self->empty = 0;
    self->earlier = world->named;
    self->hosts |= world->named = named;
}

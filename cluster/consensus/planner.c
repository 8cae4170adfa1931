#include "cluster/consensus/planner.h"

#include "cluster/consensus/apply.h"
#include "cluster/consensus/peers.h"
#include "common/quote.h"

/* The one peer of that name, or NULL. While there are two, either may be a process that has died.
 */
static const struct peer *find_named(const struct consensus *consensus, struct slice name)
{
    const struct peer *found = NULL;
    size_t count = slice_equal(name, slice_of(consensus->options.name));
    for (size_t i = 0; i < consensus->peer_count; i++) {
        if (slice_equal(name, slice_of(consensus->peers[i].is.name))) {
            found = &consensus->peers[i];
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

/* It falls to the copy that holds a store, or else to the first by name. */
void planner_found(struct consensus *consensus)
{
    const char *own = consensus->options.name;
    struct log_position first = {.index = 1, .term = 1, .configuration.index = 1};
    if (!consensus->is_agreed || !consensus->may_found || !names_has(consensus->options.names, own))
        return;
    for (size_t i = 0; i < consensus->peer_count; i++)
        if (consensus->peers[i].is.copy.state != COPY_EMPTY)
            return;
    configuration_add(&first.configuration, consensus->wal.id, slice_of(own), true);
    for (struct slice rest = slice_of(consensus->options.names); rest.size > 0;) {
        struct slice name = names_take(&rest);
        const struct peer *peer = find_named(consensus, name);
        if (slice_equal(name, slice_of(own)))
            continue;
        if (!peer || (consensus->contents == MACHINE_IS_EMPTY && strcmp(peer->is.name, own) < 0) ||
            !configuration_add(&first.configuration, peer->is.copy.id, name, true))
            return;
    }
    first.group = consensus_draw(consensus);
    log_info(consensus->options.log, "founding the replicated store on %s",
             quote(slice_of(consensus->options.names)).text);
    apply_order(consensus, MACHINE_FOUND, 0, NULL, &first);
}

static bool can_join(const struct consensus *consensus, const struct peer *peer)
{
    const struct copy_status *copy = &peer->is.copy;
    return copy->state == COPY_EMPTY ||
           (copy->group == consensus->stored.group && copy->state != COPY_FAILED);
}

static bool propose(struct consensus *consensus, const struct configuration *next, const char *verb,
                    const char *name)
{
    size_t live = 0;
    for (size_t i = 0; i < next->count; i++)
        live += next->copies[i].is_voter && peers_is_live(consensus, next->copies[i].id);
    if (2 * live <= configuration_count_voters(next) ||
        !adapter_reconfigure(consensus->adapter, next))
        return false;
    log_info(consensus->options.log, "%s the copy of the store on %s", verb,
             quote(slice_of(name)).text);
    return true;
}

static bool are_all_voters(const struct consensus *consensus, const struct configuration *latest)
{
    size_t count = 0;
    for (size_t i = 0; i < latest->count; i++)
        count += latest->copies[i].is_voter &&
                 names_has(consensus->options.names, latest->copies[i].name);
    return count == names_count(consensus->options.names);
}

/* One that is no longer named stays for as long as it helps, and has not been replaced. */
static bool should_remove(const struct consensus *consensus, const struct configuration *latest,
                          const struct copy *copy)
{
    const struct peer *named = find_named(consensus, slice_of(copy->name));
    if (named && named->is.copy.id != copy->id)
        return can_join(consensus, named);
    return !names_has(consensus->options.names, copy->name) &&
           (!copy->is_voter || !peers_is_live(consensus, copy->id) ||
            are_all_voters(consensus, latest));
}

static bool should_promote(const struct consensus *consensus, const struct copy *copy)
{
    uint64_t match = adapter_match(consensus->adapter, copy->id);
    return !copy->is_voter && peers_is_live(consensus, copy->id) &&
           match >= adapter_configuration(consensus->adapter)->index &&
           match + ADAPTER_MAX_ENTRIES_IN_FLIGHT >= consensus->applied.index;
}

static bool change_member(struct consensus *consensus, const struct configuration *latest,
                          size_t place)
{
    const struct copy *copy = &latest->copies[place];
    struct configuration next = *latest;
    if (should_remove(consensus, latest, copy)) {
        configuration_remove(&next, place);
        return propose(consensus, &next, "removing", copy->name);
    }
    next.copies[place].is_voter = true;
    return should_promote(consensus, copy) && propose(consensus, &next, "promoting", copy->name);
}

void planner_reconfigure(struct consensus *consensus)
{
    const struct configuration latest = *adapter_configuration(consensus->adapter);
    if (!consensus->is_agreed || latest.index > consensus->applied.index)
        return;
    for (size_t i = 0; i < latest.count; i++)
        if (change_member(consensus, &latest, i))
            return;
    for (struct slice rest = slice_of(consensus->options.names); rest.size > 0;) {
        struct slice name = names_take(&rest);
        const struct peer *peer = find_named(consensus, name);
        struct configuration next = latest;
        if (peer && can_join(consensus, peer) &&
            configuration_add(&next, peer->is.copy.id, name, false) &&
            propose(consensus, &next, "adding", peer->is.name))
            return;
    }
}

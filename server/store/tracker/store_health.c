#include "server/store/tracker/store_health.h"

/* Of two nodes with that name, it describes the one with that id. */
static struct copy_health *add_copy(struct store_health *health, const struct list *statuses,
                                    struct slice name, uint64_t id)
{
    struct copy_health *copy = &health->copies[health->count++];
    *copy = (struct copy_health){0};
    slice_copy(copy->name, name);
    LIST_FOR_EACH (link, statuses) {
        const struct node_status *status = node_status_of(link);
        if (status->is_present && strcmp(status->name, copy->name) == 0 &&
            (copy->id == 0 || copy->id != id)) {
            copy->state = status->copy.state;
            copy->id = status->copy.id;
        }
    }
    return copy;
}

void store_health_find_copies(struct store_health *health, const struct list *statuses,
                              const struct node_status *own, const struct verdict *verdict)
{
    const struct node_status *informant = verdict->owner ? verdict->owner : verdict->member;
    const struct copy_status *known = informant ? &informant->copy : &own->copy;
    health->count = 0;
    for (size_t i = 0; i < known->configuration.count; i++) {
        struct copy_health *copy =
            add_copy(health, statuses, slice_of(known->configuration.copies[i].name),
                     known->configuration.copies[i].id);
        /* Under another id it has lost its disk, and has yet to join again. */
        copy->is_voter = known->configuration.copies[i].is_voter &&
                         (copy->id == 0 || copy->id == known->configuration.copies[i].id);
        copy->lag = known->lags[i];
    }
    for (struct slice rest = slice_of(own->queue_nodes);
         rest.size > 0 && names_count(own->queue_nodes) > 1;) {
        const struct copy_health *copy = add_copy(health, statuses, names_take(&rest), 0);
        health->count -= configuration_find_name(&known->configuration, copy->name) != NULL;
    }
}

const char *copy_health_state(const struct copy_health *copy)
{
    return copy->state == COPY_NONE ? "away" : copy_state_name(copy->state);
}

bool copy_health_is_sound(const struct copy_health *copy)
{
    return copy->is_voter && (copy->state == COPY_FOLLOWING || copy->state == COPY_LEADING);
}

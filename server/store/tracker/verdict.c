#include "server/store/tracker/verdict.h"

#include <stdio.h>

#include "common/quote.h"

/* Lists of several may differ, and may add to a single name, so that a change can be rolled out. */
static bool rules_out(const struct node_status *a, const struct node_status *b)
{
    return names_count(a->queue_nodes) == 1 && b->queue_nodes[0] &&
           !names_has(b->queue_nodes, a->queue_nodes);
}

static void count_claimant(struct verdict *verdict, const struct node_status *status)
{
    verdict->has_rival_stores |= verdict->claimants > 0 && verdict->offered.id != status->store.id;
    verdict->offered = status->store;
    verdict->claimants++;
}

static void find_owner(struct verdict *verdict, const struct node_status *status)
{
    if (verdict->member) {
        if (status->copy.group != 0 &&
            status->epoch > (verdict->owner ? verdict->owner->epoch : 0)) {
            verdict->owner = status;
            verdict->offered = status->store;
        }
    } else if (node_status_is_lone(status)) {
        verdict->owner = status;
        count_claimant(verdict, status);
    } else if (verdict->can_found && status->copy.state == COPY_LONE) {
        count_claimant(verdict, status);
    }
}

/* While there are two of one name, either may be a process that has died. */
static bool are_all_founders(const struct list *statuses, const char *names)
{
    for (struct slice rest = slice_of(names); rest.size > 0;) {
        struct slice name = names_take(&rest);
        size_t count = 0, founders = 0;
        LIST_FOR_EACH (link, statuses) {
            const struct node_status *status = node_status_of(link);
            if (!status->is_present || !slice_equal(name, slice_of(status->name)))
                continue;
            count++;
            founders += status->copy.state == COPY_EMPTY || status->copy.state == COPY_LONE;
        }
        if (count != 1 || founders != 1)
            return false;
    }
    return names[0];
}

static bool has_lost_majority(const struct list *statuses, const struct node_status *member)
{
    const struct configuration *configuration = &member->copy.configuration;
    size_t lost = 0;
    LIST_FOR_EACH (link, statuses) {
        const struct node_status *status = node_status_of(link);
        const struct copy *copy = configuration_find_name(configuration, status->name);
        lost += status->is_present && copy && copy->is_voter && status->copy.id != 0 &&
                status->copy.id != copy->id;
    }
    return 2 * lost >= configuration_count_voters(configuration);
}

static void find_objections(struct verdict *verdict, const struct node_status *status)
{
    const struct node_status *member = verdict->member;
    if ((verdict->owner || verdict->can_found) &&
        !store_identity_follows(verdict->offered, status->remembered))
        verdict->objector = status;
    if (verdict->can_found && verdict->offered.id == 0 && status->has_unused_store)
        verdict->left_out = status;
    if (member && member->store.id != 0 && status->store.id != member->store.id &&
        (status->copy.state == COPY_LONE || node_status_is_lone(status)) &&
        store_identity_follows(status->store, member->store))
        verdict->recovered = status;
}

struct verdict verdict_judge(const struct list *statuses, const struct node_status *own)
{
    struct verdict verdict = {.has_heard_all = true, .is_agreed = true};
    LIST_FOR_EACH (link, statuses) {
        const struct node_status *status = node_status_of(link);
        if (!status->is_present)
            continue;
        verdict.has_heard_all &= status->is_known;
        verdict.is_any_ready |= status != own && status->is_ready;
        verdict.is_agreed &= (status->copy.state == COPY_NONE && !node_status_is_lone(status)) ||
                             strcmp(status->queue_nodes, own->queue_nodes) == 0;
        if (status->copy.group != 0)
            verdict.member = status;
        if (status != own && status->copy.id != 0 && strcmp(status->name, own->name) == 0)
            verdict.twin = status;
        if (rules_out(status, own) || rules_out(own, status))
            verdict.dissenter = status;
    }
    verdict.can_found =
        !verdict.member && verdict.is_agreed && are_all_founders(statuses, own->queue_nodes);
    LIST_FOR_EACH (link, statuses)
        if (node_status_of(link)->is_present)
            find_owner(&verdict, node_status_of(link));
    LIST_FOR_EACH (link, statuses)
        if (node_status_of(link)->is_present)
            find_objections(&verdict, node_status_of(link));
    verdict.has_lost_majority = verdict.member && has_lost_majority(statuses, verdict.member);
    return verdict;
}

static void explain_pause(const struct verdict *verdict, const char *names, char *error,
                          size_t size)
{
    struct quoted quoted = quote(slice_of(names));
    if (names_count(names) == 1 && !verdict->member)
        snprintf(error, size, "LOADING the queue node %s is not available", quoted.text);
    else if (verdict->has_lost_majority)
        snprintf(error, size,
                 "LOADING too many of %s have lost their copy of the store: give them back their "
                 "data-dir, or run fanbus --recover-store on the one that is left",
                 quoted.text);
    else if (verdict->member)
        snprintf(error, size, "LOADING the store has no leader, which takes a majority of %s",
                 quoted.text);
    else
        snprintf(error, size, "LOADING the store waits for the queue nodes %s", quoted.text);
    snprintf(error + strlen(error), size - strlen(error), "; nothing was applied");
}

bool verdict_explain(const struct verdict *verdict, const struct node_status *own, char *error,
                     size_t size)
{
    struct quoted names = quote(slice_of(own->queue_nodes));
    if (!own->queue_nodes[0])
        snprintf(error, size,
                 "ERR lists in a cluster need the queue-node setting: give every node "
                 "the node-names of the one, three or five that are to store them");
    else if (verdict->dissenter)
        snprintf(error, size, "ERR nodes disagree about queue-node: this one has %s, another %s",
                 names.text, quote(slice_of(verdict->dissenter->queue_nodes)).text);
    else if (verdict->claimants > 1 && verdict->owner)
        snprintf(error, size, "ERR %zu nodes have the node-name %s, which is the queue-node",
                 verdict->claimants, names.text);
    else if (verdict->claimants > 1)
        snprintf(
            error, size,
            "ERR %zu of the queue nodes %s have a store of their own: empty the data-dir of all "
            "but one",
            verdict->claimants, names.text);
    else if (verdict->recovered)
        snprintf(error, size,
                 "ERR the store has been recovered on %s, but %s still has the old one: empty the "
                 "data-dir there",
                 quote(slice_of(verdict->recovered->name)).text,
                 quote(slice_of(verdict->member->name)).text);
    else if (verdict->left_out)
        snprintf(error, size,
                 "ERR the queue nodes %s are empty, but %s has a store in its data-dir: name it in "
                 "queue-node, or remove that store",
                 names.text, quote(slice_of(verdict->left_out->name)).text);
    else if (verdict->objector && verdict->offered.id == 0)
        snprintf(
            error, size,
            "ERR the queue nodes %s are empty, but the cluster has had the store " STORE_ID_FORMAT
            ": give them back their data-dir, or run fanbus --recover-store on one to go on "
            "without it",
            names.text, verdict->objector->remembered.id);
    else if (verdict->objector)
        snprintf(error, size,
                 "ERR the queue node %s has the store " STORE_ID_FORMAT
                 ", but the cluster has had " STORE_ID_FORMAT
                 ": give it back its data-dir, or run fanbus --recover-store there to go on with "
                 "this one",
                 verdict->owner ? quote(slice_of(verdict->owner->name)).text : names.text,
                 verdict->offered.id, verdict->objector->remembered.id);
    else
        explain_pause(verdict, own->queue_nodes, error, size);
    return error[0] == 'E';
}

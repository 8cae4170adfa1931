#include "cluster/missing_nodes.h"

struct listing {
    struct missing_node *each;
    size_t count;
};

static struct missing_node *find_known(struct missing_nodes *nodes, uint64_t incarnation)
{
    for (size_t i = 0; i < nodes->known_count; i++)
        if (nodes->known[i].incarnation == incarnation)
            return &nodes->known[i];
    return NULL;
}

static bool is_member(const struct cluster_snapshot *snapshot, uint64_t incarnation)
{
    for (size_t i = 0; i < snapshot->member_count; i++)
        if (snapshot->members[i].incarnation == incarnation)
            return true;
    return false;
}

static bool is_silent(const struct missing_node *node, uint64_t now_us)
{
    return now_us - node->since_us >= MISSING_AFTER_US;
}

/* A node comes back as a new process, under its name or at its address. Nodes on one host may share
 * a name, so a namesake counts only if it started after this one fell silent. */
static bool has_returned(const struct missing_node *node, const struct cluster_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->member_count; i++) {
        const struct cluster_member_status *member = &snapshot->members[i];
        bool has_its_name =
            member->started_us >= node->since_us && strcmp(member->name, node->name) == 0;
        bool has_its_address = snapshot->now_us - member->silent_us > node->since_us &&
                               address_equal(&member->address, &node->address);
        if (member->incarnation != node->incarnation && (has_its_name || has_its_address))
            return true;
    }
    return false;
}

/* When the table is full, it takes the place of the one that was heard longest ago. */
static struct missing_node *add_known(struct missing_nodes *nodes)
{
    if (nodes->known_count < COUNT_OF(nodes->known))
        return &nodes->known[nodes->known_count++];
    struct missing_node *oldest = nodes->known;
    for (size_t i = 1; i < nodes->known_count; i++)
        if (nodes->known[i].since_us < oldest->since_us)
            oldest = &nodes->known[i];
    return oldest;
}

static void note_members(struct missing_nodes *nodes, const struct cluster_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->member_count; i++) {
        const struct cluster_member_status *member = &snapshot->members[i];
        struct missing_node *node = find_known(nodes, member->incarnation);
        if (!node)
            node = add_known(nodes);
        *node = (struct missing_node){.incarnation = member->incarnation,
                                      .address = member->address,
                                      .since_us = snapshot->now_us - member->silent_us};
        memcpy(node->name, member->name, sizeof(node->name));
    }
}

static void note_departures(struct missing_nodes *nodes, const struct cluster_snapshot *snapshot)
{
    size_t kept = 0;
    for (size_t i = 0; i < nodes->known_count; i++) {
        struct missing_node *node = &nodes->known[i];
        bool is_gone = !is_member(snapshot, node->incarnation);
        if (is_gone && node->reason == MISSING_SILENT &&
            snapshot->has_said_goodbye(snapshot->cluster, node->incarnation))
            node->reason = MISSING_STOPPED;
        if ((is_gone || is_silent(node, snapshot->now_us)) &&
            (snapshot->now_us - node->since_us >= MISSING_FOR_US || has_returned(node, snapshot)))
            continue;
        nodes->known[kept++] = *node;
    }
    nodes->known_count = kept;
}

/* Several settings may expect one node. */
static struct missing_node *list_node(struct listing *listing, const struct missing_node *node)
{
    for (struct missing_node *each = listing->each; each < listing->each + listing->count; each++)
        if (strcmp(each->name, node->name) == 0 && address_equal(&each->address, &node->address))
            return each;
    if (listing->count == MISSING_MAX_LISTED)
        return NULL;
    listing->each[listing->count] = *node;
    return &listing->each[listing->count++];
}

/* Returns whether it is absent, and has not been so for too long. */
static bool is_awaited(struct expected_node *expected, bool is_present,
                       const struct cluster_snapshot *snapshot)
{
    if (is_present || expected->seen_us == 0)
        expected->seen_us = snapshot->now_us;
    return !is_present &&
           (snapshot->now_us - expected->seen_us < MISSING_FOR_US || snapshot->member_count == 0);
}

static void list_peers(struct missing_nodes *nodes, const struct cluster_snapshot *snapshot,
                       struct listing *listing)
{
    for (size_t i = 0; i < MIN(snapshot->peer_count, COUNT_OF(nodes->peers)); i++) {
        const struct cluster_seed_status *seed = &snapshot->seeds[i];
        struct expected_node *peer = &nodes->peers[i];
        if (seed->incarnation != 0)
            peer->incarnation = seed->incarnation;
        bool is_present = seed->incarnation != 0 || is_member(snapshot, peer->incarnation);
        const struct missing_node *known = find_known(nodes, peer->incarnation);
        if (!is_awaited(peer, is_present, snapshot) || (!known && !seed->has_failed))
            continue;
        struct missing_node unseen = {
            .address = snapshot->peers[i], .reason = MISSING_UNSEEN, .since_us = peer->seen_us};
        struct missing_node *listed = list_node(listing, known ? known : &unseen);
        if (listed && seed->is_refusing)
            listed->reason = MISSING_REFUSING;
    }
}

static const struct missing_node *find_last_heard(const struct missing_nodes *nodes,
                                                  const char *name)
{
    const struct missing_node *last = NULL;
    for (const struct missing_node *node = nodes->known; node < nodes->known + nodes->known_count;
         node++)
        if (strcmp(node->name, name) == 0 && (!last || node->since_us > last->since_us))
            last = node;
    return last;
}

/* A peer that has not been met is taken for the node after which its host is named. */
static bool name_a_peer(struct listing *listing, struct slice name)
{
    for (struct missing_node *each = listing->each; each < listing->each + listing->count; each++) {
        const char *host = each->address.host;
        if (!each->name[0] && strncmp(host, name.data, name.size) == 0 &&
            (host[name.size] == '\0' || host[name.size] == '.')) {
            slice_copy(each->name, name);
            return true;
        }
    }
    return false;
}

static void list_queue_nodes(struct missing_nodes *nodes, const struct cluster_snapshot *snapshot,
                             struct listing *listing)
{
    struct slice rest = slice_of(snapshot->queue_nodes);
    for (size_t i = 0; i < COUNT_OF(nodes->queue_nodes) && rest.size > 0; i++) {
        struct missing_node unseen = {.reason = MISSING_UNSEEN};
        slice_copy(unseen.name, names_take(&rest));
        const struct missing_node *known = find_last_heard(nodes, unseen.name);
        bool is_present = strcmp(unseen.name, snapshot->own_name) == 0 ||
                          (known && is_member(snapshot, known->incarnation));
        if (!is_awaited(&nodes->queue_nodes[i], is_present, snapshot))
            continue;
        unseen.since_us = nodes->queue_nodes[i].seen_us;
        if (known || !name_a_peer(listing, slice_of(unseen.name)))
            list_node(listing, known ? known : &unseen);
    }
}

size_t missing_nodes_update(struct missing_nodes *nodes, const struct cluster_snapshot *snapshot,
                            struct missing_node *list)
{
    struct listing listing = {.each = list};
    note_members(nodes, snapshot);
    note_departures(nodes, snapshot);
    for (size_t i = 0; i < nodes->known_count; i++)
        if (nodes->known[i].reason == MISSING_SILENT &&
            is_silent(&nodes->known[i], snapshot->now_us))
            list_node(&listing, &nodes->known[i]);
    list_peers(nodes, snapshot, &listing);
    list_queue_nodes(nodes, snapshot, &listing);
    return listing.count;
}

const char *missing_reason_name(enum missing_reason reason)
{
    static const char *const names[] = {
        [MISSING_SILENT] = "silent",
        [MISSING_STOPPED] = "stopped",
        [MISSING_UNSEEN] = "not seen",
        [MISSING_REFUSING] = "refusing",
    };
    return names[reason];
}

#include "cluster/unicast.h"

#include "cluster/reliable.h"

void unicast_open(struct cluster *cluster, struct member *member)
{
    member->peer = ++cluster->serial;
    member->is_announced = false;
    for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
        reliable_init(&member->unicasts[lane]);
}

static void tell(const struct cluster *cluster, const struct member *member, enum peer_state state)
{
    const struct cluster_peer_callbacks *callbacks = &cluster->options.peer_callbacks;
    if (callbacks->on_peer)
        callbacks->on_peer(callbacks->context, member->peer, state);
}

void unicast_close(struct cluster *cluster, struct member *member)
{
    tell(cluster, member, PEER_GONE);
}

void unicast_announce(struct cluster *cluster, struct member *member)
{
    bool is_present = member->progress.state != MEMBER_LAGGING && member_is_linked(member);
    if (is_present == member->is_announced)
        return;
    member->is_announced = is_present;
    tell(cluster, member, is_present ? PEER_PRESENT : PEER_ABSENT);
}

void unicast_on_header(struct cluster *cluster, struct member *member, enum unicast_lane lane,
                       struct wire_channel *channel)
{
    const struct cluster_peer_callbacks *callbacks = &cluster->options.peer_callbacks;
    reliable_on_ack(cluster, &member->unicasts[lane], channel->acked);
    struct assembled message;
    while (assembler_next(&member->unicasts[lane].in, &channel->segment, &message)) {
        if (callbacks->on_unicast)
            callbacks->on_unicast(callbacks->context, member->peer, lane, message.body);
        blob_unref(message.body);
    }
}

void cluster_send_unicast(struct cluster *cluster, uint64_t peer, enum unicast_lane lane,
                          struct blob *message)
{
    LIST_FOR_EACH (link, &cluster->members)
        if (member_of(link)->peer == peer)
            reliable_send(cluster, &member_of(link)->unicasts[lane], 0, message);
}

#include "cluster/blind_spot.h"

#include "cluster/receiver.h"

void blind_spot_extend(const struct cluster *cluster, struct blind_spot *spot, uint64_t since_us)
{
    if (spot->until_us == 0)
        spot->since_us = since_us;
    spot->until_us = cluster->now_us;
}

void blind_spot_end(struct cluster *cluster, struct blind_spot *spot, const struct address *address)
{
    uint64_t unwitnessed_us = spot->until_us;
    LIST_FOR_EACH (link, &cluster->members)
        if (member_of(link)->has_proved && !member_of(link)->has_ended)
            unwitnessed_us = MIN(unwitnessed_us, member_of(link)->started_us);
    if (unwitnessed_us > spot->since_us) {
        log_info(cluster->options.log, "a node may have come and gone unseen at %s",
                 address_format(address).text);
        receiver_report_loss(cluster, unwitnessed_us);
    }
    *spot = (struct blind_spot){0};
}

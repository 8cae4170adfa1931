#include "cluster/members.h"

#include "cluster/departures.h"
#include "cluster/handshake.h"
#include "cluster/pipes.h"
#include "cluster/progress.h"
#include "cluster/reliable.h"
#include "cluster/seeds.h"
#include "cluster/unicast.h"
#include "common/memory.h"
#include "common/quote.h"

void members_init(struct cluster *cluster)
{
    list_init(&cluster->members);
    departures_init(&cluster->departures);
}

static void open_channels(struct cluster *cluster, struct member *member)
{
    reliable_init(&member->answers);
    unicast_open(cluster, member);
}

static void free_channels(struct member *member)
{
    reliable_fini(&member->answers);
    for (enum unicast_lane lane = 0; lane < LANE_COUNT; lane++)
        reliable_fini(&member->unicasts[lane]);
}

static void member_free(struct cluster *cluster, struct member *member)
{
    handshake_hang_up(cluster, member);
    pipes_close_all_of(cluster, member);
    free_channels(member);
    assembler_fini(&member->receiver.batches);
    list_remove(&member->link);
    cluster->member_count--;
    free(member);
}

void members_fini(struct cluster *cluster)
{
    LIST_FOR_EACH (link, &cluster->members)
        member_free(cluster, member_of(link));
    departures_fini(&cluster->departures);
}

size_t members_count_in_step(const struct cluster *cluster)
{
    size_t count = 0;
    LIST_FOR_EACH (link, &cluster->members)
        count += member_of(link)->progress.state == MEMBER_IN_STEP;
    return count;
}

struct member *members_find(const struct cluster *cluster, uint64_t incarnation)
{
    LIST_FOR_EACH (link, &cluster->members)
        if (member_of(link)->incarnation == incarnation)
            return member_of(link);
    return NULL;
}

struct member *members_meet(struct cluster *cluster, uint64_t incarnation,
                            const struct address *address)
{
    struct member *member = members_find(cluster, incarnation);
    if (member || incarnation == cluster->status.incarnation || cluster->phase >= PHASE_PARTING)
        return member;
    if (departures_is_final(cluster, incarnation))
        return NULL;
    if (cluster->member_count == CLUSTER_MAX_MEMBERS) {
        log_warning(cluster->options.log, "ignoring the node at %s: there are %d members already",
                    address_format(address).text, CLUSTER_MAX_MEMBERS);
        return NULL;
    }

    member = NEW(struct member);
    member->incarnation = incarnation;
    member->address = *address;
    member->epoch = ++cluster->serial;
    member->met_us = cluster->now_us;
    member->heard_at = cluster->awake_us;
    open_channels(cluster, member);
    list_append(&cluster->members, &member->link);
    cluster->member_count++;
    handshake_start(cluster, member);
    return member;
}

void members_admit(struct cluster *cluster, struct member *member, uint64_t uptime_us)
{
    member->has_proved = true;
    log_info(cluster->options.log, "member %s has connected", member_label(member).text);
    member->started_us = latest_time_us(cluster, uptime_us);
    departures_restore_place(cluster, member);
    departures_on_vacancy(cluster, &member->address, member->name, member->started_us);
}

void members_on_life(struct cluster *cluster, struct member *member)
{
    departures_on_life(cluster, member);
    seeds_on_life(cluster, member);
}

void members_on_new_epoch(struct cluster *cluster, struct member *member)
{
    progress_lag(cluster, member, "it had given this node up");
    member->progress = (struct progress){0};
    member->receiver.has_reported = false;
    member->receiver.is_waited_for = false;
    unicast_close(cluster, member);
    free_channels(member);
    open_channels(cluster, member);
    pipes_close_all_of(cluster, member);
}

/* A signed hello alone may be a recording. */
static bool is_known_to_exist(const struct member *member)
{
    return member->has_proved || member->is_vouched_for;
}

static void log_gone(const struct cluster *cluster, const struct member *member, const char *reason)
{
    if (member->has_proved)
        log_info(cluster->options.log, "member %s is gone: %s", member_label(member).text, reason);
}

static void remove_member(struct cluster *cluster, struct member *member, bool is_final)
{
    if (member->has_proved) {
        unicast_close(cluster, member);
        departures_save_place(cluster, member, is_final);
    }
    member_free(cluster, member);
}

void members_on_goodbye(struct cluster *cluster, struct member *member, uint64_t settled)
{
    log_gone(cluster, member, "it said goodbye");
    departures_on_end(cluster, member, cluster->now_us, settled, NULL);
    remove_member(cluster, member, true);
}

static void give_up(struct cluster *cluster, struct member *member)
{
    log_gone(cluster, member, "it has been silent for a minute");
    if (is_known_to_exist(member))
        departures_give_up(cluster, member);
    if (member->has_proved)
        seeds_add_lost(cluster, &member->address);
    remove_member(cluster, member, false);
}

static const struct member *find_successor(const struct cluster *cluster,
                                           const struct member *member)
{
    LIST_FOR_EACH (link, &cluster->members) {
        const struct member *other = member_of(link);
        if (other != member && other->links.stage >= LINKS_ATTACHING &&
            address_equal(&other->address, &member->address) &&
            other->alive_us > MAX(member->met_us, member->alive_us))
            return other;
    }
    return NULL;
}

void members_remove_absent(struct cluster *cluster)
{
    LIST_FOR_EACH (link, &cluster->members) {
        struct member *member = member_of(link);
        const struct member *successor =
            member->links.stage < LINKS_ATTACHING ? find_successor(cluster, member) : NULL;
        if (successor) {
            log_gone(cluster, member, "another process has its address");
            if (is_known_to_exist(member))
                departures_on_end(cluster, member, MAX(successor->started_us, member->alive_us),
                                  UINT64_MAX, NULL);
            remove_member(cluster, member, false);
        } else if (awake_since(cluster, member->heard_at) > GONE_AFTER_US) {
            give_up(cluster, member);
        }
    }
}

/* A refusal alone is no proof: a node that replaces its listener refuses for a moment, but keeps
 * the connections that it dialed. Those of a machine that has restarted never close. */
void members_check_death(struct cluster *cluster, struct member *member)
{
    if (member->links.refused_us == 0 || member->is_dead || !member->has_proved ||
        (pipes_has_any_of(cluster, member) &&
         awake_since(cluster, member->heard_at) < cluster->options.member_timeout_us))
        return;
    member->is_dead = true;
    progress_lag(cluster, member, "the connection closed");
    departures_on_end(cluster, member, member->links.refused_us, UINT64_MAX,
                      "its address refuses connections");
}

struct member_label member_label(const struct member *member)
{
    struct member_label label;
    snprintf(label.text, sizeof(label.text), "%s at %s", quote(slice_of(member->name)).text,
             address_format(&member->address).text);
    return label;
}

const char *member_state_name(enum member_state state)
{
    static const char *const names[] = {
        [MEMBER_LAGGING] = "lagging",
        [MEMBER_CATCHING_UP] = "catching up",
        [MEMBER_IN_STEP] = "in step",
    };
    return names[state];
}

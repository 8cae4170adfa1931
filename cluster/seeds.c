#include "cluster/seeds.h"

#include "cluster/blind_spot.h"
#include "cluster/departures.h"
#include "cluster/handshake.h"
#include "cluster/members.h"
#include "common/memory.h"

#define MAX_LOST 16
/* A seed that is just stopping refuses once or twice too. */
#define LASTING_REFUSALS 3
#define LOST_REDIAL_US (2 * SECOND_US)

struct seed {
    struct list link;
    struct address address;
    bool is_listed; /* in the settings */
    bool is_lost;   /* a member was given up there; a seed is this or listed, or both */
    bool has_failed;
    unsigned refusals;    /* of our probes, in a row */
    uint64_t incarnation; /* of whoever last answered */
    bool is_silent;       /* it neither answers nor refuses */
    struct blind_spot blind_spot;

    uint64_t dialed; /* the link, or zero */
    bool is_up;
    bool is_answered;
    struct address local;
    uint64_t challenge;
    uint64_t dialed_at;
    uint64_t retry_at;
};

static struct seed *seed_of(struct list *link)
{
    return CONTAINER_OF(link, struct seed, link);
}

static void seed_free(struct cluster *cluster, struct seed *seed)
{
    handshake_drop_link(cluster, &seed->dialed);
    list_remove(&seed->link);
    free(seed);
}

void seeds_fini(struct cluster *cluster)
{
    LIST_FOR_EACH (link, &cluster->seeds)
        seed_free(cluster, seed_of(link));
}

static struct seed *find(const struct cluster *cluster, const struct address *address)
{
    LIST_FOR_EACH (link, &cluster->seeds)
        if (address_equal(&seed_of(link)->address, address))
            return seed_of(link);
    return NULL;
}

static struct seed *find_or_add(struct cluster *cluster, const struct address *address)
{
    struct seed *seed = find(cluster, address);
    if (seed)
        return seed;
    seed = NEW(struct seed);
    seed->address = *address;
    list_append(&cluster->seeds, &seed->link);
    return seed;
}

void seeds_replace(struct cluster *cluster, const struct address *addresses, size_t count)
{
    LIST_FOR_EACH (link, &cluster->seeds) {
        struct seed *seed = seed_of(link);
        seed->is_listed = false;
        for (size_t i = 0; i < count && !seed->is_listed; i++)
            seed->is_listed = address_equal(&seed->address, &addresses[i]);
        if (!seed->is_listed && !seed->is_lost)
            seed_free(cluster, seed);
    }
    for (size_t i = 0; i < count; i++)
        find_or_add(cluster, &addresses[i])->is_listed = true;
}

void seeds_add_lost(struct cluster *cluster, const struct address *address)
{
    find_or_add(cluster, address)->is_lost = true;
    struct seed *oldest = NULL;
    size_t lost = 0;
    LIST_FOR_EACH (link, &cluster->seeds)
        if (!seed_of(link)->is_listed && lost++ == 0)
            oldest = seed_of(link);
    if (lost > MAX_LOST)
        seed_free(cluster, oldest);
}

static bool is_at(const struct member *member, const struct seed *seed)
{
    return member->incarnation == seed->incarnation ||
           address_equal(&member->address, &seed->address);
}

static bool is_found(const struct cluster *cluster, const struct seed *seed)
{
    LIST_FOR_EACH (link, &cluster->members)
        if (member_is_linked(member_of(link)) && is_at(member_of(link), seed))
            return true;
    return seed->incarnation == cluster->status.incarnation;
}

static void probe(struct cluster *cluster, struct seed *seed)
{
    handshake_probe(cluster, seed->dialed, &seed->local, seed->challenge);
    seed->retry_at = cluster->awake_us + REDIAL_US;
}

static void give_up(struct cluster *cluster, struct seed *seed)
{
    handshake_drop_link(cluster, &seed->dialed);
    seed->has_failed = true;
    seed->retry_at = cluster->awake_us + (seed->is_listed ? REDIAL_US : LOST_REDIAL_US);
}

void seeds_on_link_up(struct cluster *cluster, uint64_t id, const struct address *local)
{
    LIST_FOR_EACH (link, &cluster->seeds) {
        struct seed *seed = seed_of(link);
        if (seed->dialed != id)
            continue;
        seed->is_up = true;
        seed->local = *local;
        probe(cluster, seed);
    }
}

/* A node that will not have us says nothing, and closes the connection at our first frame. */
static bool is_refusal(const struct cluster *cluster, const struct seed *seed,
                       enum link_failure failure)
{
    return failure == LINK_REJECTED ||
           (failure == LINK_CLOSED && !seed->is_answered &&
            awake_since(cluster, seed->dialed_at) < handshake_timeout_us(cluster) / 2);
}

static void note_refusal(const struct cluster *cluster, struct seed *seed)
{
    if (++seed->refusals == LASTING_REFUSALS)
        log_warning(cluster->options.log, CLUSTER_REFUSAL "; the peer is %s",
                    address_format(&seed->address).text);
}

void seeds_on_link_down(struct cluster *cluster, uint64_t id, enum link_failure failure)
{
    LIST_FOR_EACH (link, &cluster->seeds) {
        struct seed *seed = seed_of(link);
        if (seed->dialed != id)
            continue;
        if (is_refusal(cluster, seed, failure))
            note_refusal(cluster, seed);
        else if (!seed->is_up)
            seed->refusals = 0;
        seed->is_silent = failure == LINK_UNREACHABLE && !seed->is_up;
        give_up(cluster, seed);
        if (failure == LINK_REFUSED) {
            departures_on_vacancy(cluster, &seed->address, NULL, cluster->now_us);
            blind_spot_end(cluster, &seed->blind_spot, &seed->address);
        }
    }
}

void seeds_on_stall(struct cluster *cluster, uint64_t since_us)
{
    LIST_FOR_EACH (link, &cluster->seeds)
        if (seed_of(link)->incarnation != cluster->status.incarnation)
            blind_spot_extend(cluster, &seed_of(link)->blind_spot, since_us);
}

void seeds_on_life(struct cluster *cluster, const struct member *member)
{
    LIST_FOR_EACH (link, &cluster->seeds) {
        struct seed *seed = seed_of(link);
        if ((seed->is_silent || seed->blind_spot.until_us > 0) && is_at(member, seed) &&
            (seed->is_silent || member->alive_us >= seed->blind_spot.until_us)) {
            seed->is_silent = false;
            blind_spot_end(cluster, &seed->blind_spot, &seed->address);
        }
    }
}

void seeds_on_answer(struct cluster *cluster, uint64_t challenge, uint64_t incarnation)
{
    LIST_FOR_EACH (link, &cluster->seeds) {
        struct seed *seed = seed_of(link);
        if (challenge == 0 || seed->challenge != challenge)
            continue;
        seed->incarnation = incarnation;
        seed->is_answered = true;
        seed->refusals = 0;
    }
}

void seeds_on_wrong_secret(struct cluster *cluster)
{
    LIST_FOR_EACH (link, &cluster->seeds) {
        struct seed *seed = seed_of(link);
        if (seed->dialed && seed->is_up && !seed->is_answered)
            note_refusal(cluster, seed);
    }
}

enum seed_refusal seeds_worst_refusal(const struct cluster *cluster)
{
    unsigned most = 0;
    LIST_FOR_EACH (link, &cluster->seeds)
        if (seed_of(link)->refusals > most && !is_found(cluster, seed_of(link)))
            most = seed_of(link)->refusals;
    return most == 0                 ? SEED_ACCEPTS
           : most < LASTING_REFUSALS ? SEED_HAS_REFUSED
                                     : SEED_KEEPS_REFUSING;
}

static void pursue(struct cluster *cluster, struct seed *seed)
{
    if (seed->dialed && awake_since(cluster, seed->dialed_at) > handshake_timeout_us(cluster))
        seeds_on_link_down(cluster, seed->dialed, LINK_UNREACHABLE);
    if (seed->is_silent && members_count_in_step(cluster) == 0)
        blind_spot_extend(cluster, &seed->blind_spot,
                          cluster->now_us - awake_since(cluster, seed->dialed_at));
    if (cluster->awake_us < seed->retry_at)
        return;

    if (!seed->dialed) {
        seed->is_up = false;
        seed->is_answered = false;
        seed->challenge = handshake_new_challenge(cluster);
        seed->dialed = handshake_dial(cluster, LINK_DIRECT, &seed->address);
        seed->dialed_at = cluster->awake_us;
    } else if (seed->is_up) {
        probe(cluster, seed);
    }
}

void seeds_tick(struct cluster *cluster)
{
    LIST_FOR_EACH (link, &cluster->seeds) {
        struct seed *seed = seed_of(link);
        if (cluster->phase < PHASE_FLUSHING && !is_found(cluster, seed)) {
            pursue(cluster, seed);
            continue;
        }
        seed->is_lost = false;
        if (seed->is_listed)
            handshake_drop_link(cluster, &seed->dialed);
        else
            seed_free(cluster, seed);
    }
}

struct cluster_seed_status seeds_describe(const struct cluster *cluster,
                                          const struct address *address)
{
    const struct seed *seed = find(cluster, address);
    if (!seed)
        return (struct cluster_seed_status){0};
    struct cluster_seed_status status = {.has_failed = seed->has_failed,
                                         .is_refusing = seed->refusals >= LASTING_REFUSALS};
    LIST_FOR_EACH (link, &cluster->members)
        if (member_of(link)->has_proved && is_at(member_of(link), seed))
            status.incarnation = member_of(link)->incarnation;
    if (seed->incarnation == cluster->status.incarnation ||
        address_equal(address, &cluster->options.address))
        status.incarnation = cluster->status.incarnation;
    return status;
}

bool seeds_are_all_tried(const struct cluster *cluster)
{
    LIST_FOR_EACH (link, &cluster->seeds)
        if (!seed_of(link)->has_failed && !is_found(cluster, seed_of(link)))
            return false;
    return cluster->seeds_are_complete;
}

bool seeds_are_all_found(const struct cluster *cluster)
{
    LIST_FOR_EACH (link, &cluster->seeds)
        if (seed_of(link)->is_listed && !is_found(cluster, seed_of(link)))
            return false;
    return cluster->seeds_are_complete;
}

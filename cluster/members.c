#include "cluster/members.h"

#include "cluster/feed.h"
#include "cluster/handshake.h"
#include "cluster/intake.h"
#include "cluster/letters.h"
#include "cluster/mail.h"
#include "cluster/pipes.h"
#include "cluster/seeds.h"
#include "common/memory.h"
#include "common/quote.h"

#define MAX_DEPARTED 1024

/* Enough to run none of a returning member's calls twice. */
struct departed {
    uint64_t incarnation;
    uint64_t position;
    uint64_t made_us;
    uint64_t departed_us;
    enum departure departure;
};

void members_init(struct cluster *cluster)
{
    list_init(&cluster->members);
    cluster->departed = RING_OF(struct departed);
}

static void open_mail(struct cluster *cluster, struct member *member)
{
    mail_init(&member->answers);
    letters_open(cluster, member);
}

static void free_mail(struct member *member)
{
    mail_fini(&member->answers);
    mail_fini(&member->letters);
}

static void member_free(struct cluster *cluster, struct member *member)
{
    handshake_hang_up(cluster, member);
    pipes_close_all_of(cluster, member);
    free_mail(member);
    assembler_fini(&member->intake.calls);
    list_remove(&member->link);
    cluster->member_count--;
    free(member);
}

void members_fini(struct cluster *cluster)
{
    LIST_FOR_EACH (link, &cluster->members)
        member_free(cluster, member_of(link));
    ring_fini(&cluster->departed);
}

struct member *members_find(const struct cluster *cluster, uint64_t incarnation)
{
    LIST_FOR_EACH (link, &cluster->members)
        if (member_of(link)->incarnation == incarnation)
            return member_of(link);
    return NULL;
}

static const struct departed *find_departed(const struct cluster *cluster, uint64_t incarnation)
{
    for (size_t i = cluster->departed.count; i > 0; i--) {
        const struct departed *departed = ring_at(&cluster->departed, i - 1);
        if (departed->incarnation == incarnation)
            return departed;
    }
    return NULL;
}

struct member *members_meet(struct cluster *cluster, uint64_t incarnation,
                            const struct address *address)
{
    struct member *member = members_find(cluster, incarnation);
    if (member || incarnation == cluster->status.incarnation || cluster->phase >= PHASE_PARTING)
        return member;
    const struct departed *departed = find_departed(cluster, incarnation);
    if (departed && departed->departure == DEPARTURE_GOODBYE)
        return NULL;
    if (cluster->member_count == CLUSTER_MAX_MEMBERS) {
        log_warning(cluster->options.log, "ignoring the node at %s: there are %d members already",
                    address_format(address).text, CLUSTER_MAX_MEMBERS);
        return NULL;
    }

    member = NEW(struct member);
    member->incarnation = incarnation;
    member->address = *address;
    member->tie = ++cluster->serial;
    member->heard_at = cluster->awake_us;
    open_mail(cluster, member);
    list_append(&cluster->members, &member->link);
    cluster->member_count++;
    handshake_start(cluster, member);
    return member;
}

void members_admit(struct cluster *cluster, struct member *member, uint64_t uptime_us)
{
    member->has_proved = true;
    log_info(cluster->options.log, "member %s has connected", member_label(member).text);

    const struct departed *departed = find_departed(cluster, member->incarnation);
    if (departed) {
        assembler_skip(&member->intake.calls, departed->position);
        member->intake.made_us = departed->made_us;
    } else if (cluster->forgotten_us > 0 && uptime_us >= cluster->now_us - cluster->forgotten_us) {
        /* It is old enough to be one that we forgot, whose calls we might now run again. */
        intake_report_loss(cluster, member, cluster->forgotten_us);
    }
}

void members_retie(struct cluster *cluster, struct member *member)
{
    feed_lag(cluster, member, "it had given this node up");
    member->feed = (struct feed){0};
    member->intake.has_reported = false;
    member->intake.is_waited_for = false;
    letters_close(cluster, member);
    free_mail(member);
    open_mail(cluster, member);
    pipes_close_all_of(cluster, member);
}

static void remember(struct cluster *cluster, const struct member *member, enum departure departure)
{
    if (cluster->departed.count == MAX_DEPARTED) {
        const struct departed *oldest = ring_at(&cluster->departed, 0);
        if (oldest->departure == DEPARTURE_SILENCE)
            cluster->forgotten_us = oldest->departed_us;
        ring_pop(&cluster->departed);
    }
    *(struct departed *)ring_push(&cluster->departed) = (struct departed){
        .incarnation = member->incarnation,
        .position = member->intake.calls.boundary,
        .made_us = member->intake.made_us,
        .departed_us = cluster->now_us,
        .departure = departure,
    };
}

void members_remove(struct cluster *cluster, struct member *member, enum departure departure)
{
    static const char *const reasons[] = {
        [DEPARTURE_GOODBYE] = "it said goodbye",
        [DEPARTURE_REPLACED] = "another process has its address",
        [DEPARTURE_SILENCE] = "it has been silent for a minute",
    };
    if (member->has_proved) {
        log_info(cluster->options.log, "member %s is gone: %s", member_label(member).text,
                 reasons[departure]);
        intake_close(cluster, member);
        letters_close(cluster, member);
        remember(cluster, member, departure);
        if (departure == DEPARTURE_SILENCE)
            seeds_add_lost(cluster, &member->address);
    }
    member_free(cluster, member);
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

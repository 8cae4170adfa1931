#include "cluster/departures.h"

#include <inttypes.h>

#include "cluster/lease.h"
#include "cluster/members.h"
#include "cluster/receiver.h"
#include "common/memory.h"

#define MAX_RECORDS 1024

enum fate {
    FATE_PRESENT, /* it has returned */
    FATE_GIVEN_UP,
    FATE_ENDED,
};

struct last_seen {
    struct address address;
    char name[CLUSTER_MAX_NAME_SIZE + 1];
};

struct departure {
    uint64_t incarnation;
    enum fate fate;
    bool is_final;
    uint64_t departed_us;
    uint64_t most_settled;
    uint64_t serial;             /* the frames after this one tell of it */
    uint64_t position;           /* ours, in its batches */
    struct last_seen *last_seen; /* while it is given up, if it was our own member */
};

static void drop_oldest(struct departures *departures)
{
    struct departure *oldest = ring_at(&departures->records, 0);
    free(oldest->last_seen);
    ring_pop(&departures->records);
}

void departures_init(struct departures *departures)
{
    *departures = (struct departures){.records = RING_OF(struct departure)};
}

void departures_fini(struct departures *departures)
{
    while (departures->records.count > 0)
        drop_oldest(departures);
    ring_fini(&departures->records);
    buffer_fini(&departures->scratch);
}

static struct departure *find(const struct cluster *cluster, uint64_t incarnation)
{
    struct departure *record;
    for (size_t i = 0; (record = ring_at(&cluster->departures.records, i)); i++)
        if (record->incarnation == incarnation)
            break;
    return record;
}

static struct departure *find_or_add(struct cluster *cluster, uint64_t incarnation)
{
    struct departure *record = find(cluster, incarnation);
    if (record)
        return record;
    if (cluster->departures.records.count == MAX_RECORDS)
        drop_oldest(&cluster->departures);
    record = ring_push(&cluster->departures.records);
    *record = (struct departure){.incarnation = incarnation};
    return record;
}

static void set_fate(struct departure *record, enum fate fate)
{
    record->fate = fate;
    free(record->last_seen);
    record->last_seen = NULL;
}

/* Tells the members, and gives up the subscribers if we may lack a batch that it settled. */
static void conclude(struct cluster *cluster, struct departure *record, enum fate fate,
                     uint64_t departed_us, uint64_t most_settled)
{
    set_fate(record, fate);
    record->departed_us = departed_us;
    record->most_settled = most_settled;
    record->serial = cluster->departures.serial = ++cluster->serial;
    LIST_FOR_EACH (link, &cluster->members)
        member_of(link)->is_header_due = true;
    if (record->position < most_settled)
        receiver_report_loss(cluster, departed_us);
}

static struct departure *record_of(struct cluster *cluster, const struct member *member)
{
    struct departure *record = find_or_add(cluster, member->incarnation);
    record->position = MAX(record->position, member->receiver.batches.boundary);
    return record;
}

static void log_fate(const struct cluster *cluster, uint64_t incarnation, const char *fate)
{
    log_info(cluster->options.log, "member %016" PRIx64 " %s", incarnation, fate);
}

void departures_on_end(struct cluster *cluster, struct member *member, uint64_t ended_us,
                       uint64_t most_settled, const char *reason)
{
    if (member->has_ended || member->alive_us > ended_us)
        return;
    member->has_ended = true;
    struct departure *record = record_of(cluster, member);
    if (record->fate == FATE_ENDED)
        return;
    if (!member->has_proved)
        log_fate(cluster, member->incarnation, "has ended, out of this node's reach");
    else if (reason)
        log_info(cluster->options.log, "member %s has ended: %s", member_label(member).text,
                 reason);
    conclude(cluster, record, FATE_ENDED, ended_us,
             MIN(most_settled, lease_most_settled(member, ended_us)));
}

void departures_give_up(struct cluster *cluster, const struct member *member)
{
    struct departure *record = record_of(cluster, member);
    if (record->fate == FATE_ENDED)
        return;
    if (!member->has_proved)
        log_fate(cluster, member->incarnation, "is gone: it is silent, out of this node's reach");
    conclude(cluster, record, FATE_GIVEN_UP, cluster->now_us, UINT64_MAX);
    record->last_seen = NEW(struct last_seen);
    record->last_seen->address = member->address;
    memcpy(record->last_seen->name, member->name, sizeof(member->name));
}

void departures_on_vacancy(struct cluster *cluster, const struct address *address, const char *name,
                           uint64_t ended_us)
{
    struct departure *record;
    for (size_t i = 0; (record = ring_at(&cluster->departures.records, i)); i++) {
        const struct last_seen *seen = record->last_seen;
        if (!seen || !(address_equal(&seen->address, address) ||
                       (name && strcmp(seen->name, name) == 0 && ended_us > record->departed_us)))
            continue;
        log_fate(cluster, record->incarnation, "has ended since it was given up");
        conclude(cluster, record, FATE_ENDED, ended_us, UINT64_MAX);
    }
}

void departures_on_life(struct cluster *cluster, struct member *member)
{
    struct departure *record = member->has_ended ? find(cluster, member->incarnation) : NULL;
    if (record && member->alive_us > record->departed_us) {
        set_fate(record, FATE_PRESENT);
        member->has_ended = false;
    }
}

void departures_save_place(struct cluster *cluster, const struct member *member, bool is_final)
{
    record_of(cluster, member)->is_final = is_final;
}

void departures_restore_place(struct cluster *cluster, struct member *member)
{
    struct departure *record = find(cluster, member->incarnation);
    if (!record)
        return;
    assembler_skip(&member->receiver.batches, record->position);
    member->has_ended = record->fate == FATE_ENDED;
    set_fate(record, member->has_ended ? FATE_ENDED : FATE_PRESENT);
}

bool departures_is_final(const struct cluster *cluster, uint64_t incarnation)
{
    const struct departure *record = find(cluster, incarnation);
    return record && record->is_final;
}

struct slice departures_write(struct cluster *cluster, uint64_t serial)
{
    struct departures *departures = &cluster->departures;
    if (departures->serial <= serial) {
        buffer_fini(&departures->scratch);
        return SLICE("");
    }
    departures->scratch.size = 0;
    const struct departure *record;
    for (size_t i = 0; (record = ring_at(&departures->records, i)); i++)
        if (record->serial > serial && record->fate != FATE_PRESENT)
            wire_encode_departure(&departures->scratch,
                                  &(struct wire_departure){
                                      .incarnation = record->incarnation,
                                      .age_us = cluster->now_us - record->departed_us,
                                      .settled = record->most_settled,
                                      .has_ended = record->fate == FATE_ENDED,
                                  });
    return buffer_slice(&departures->scratch);
}

/* Of one that we have given up already, or never heard of. */
static void on_word_of_other(struct cluster *cluster, const struct wire_departure *word,
                             uint64_t departed_us)
{
    const struct departure *known = find(cluster, word->incarnation);
    if (known ? known->fate == FATE_ENDED || !word->has_ended : departed_us <= cluster->started_us)
        return;
    struct departure *record = find_or_add(cluster, word->incarnation);
    if (word->has_ended) {
        log_fate(cluster, word->incarnation, "has ended, says another member");
        conclude(cluster, record, FATE_ENDED, departed_us, word->settled);
    } else {
        log_fate(cluster, word->incarnation, "is gone: it is silent, says another member");
        conclude(cluster, record, FATE_GIVEN_UP, departed_us, UINT64_MAX);
    }
}

void departures_read(struct cluster *cluster, struct slice encoded)
{
    for (struct wire_departure word; wire_next_departure(&encoded, &word);) {
        struct member *member = members_find(cluster, word.incarnation);
        uint64_t departed_us = latest_time_us(cluster, word.age_us);
        if (member && word.has_ended)
            departures_on_end(cluster, member, departed_us, word.settled, "another member says so");
        else if (member)
            member->is_vouched_for = true;
        else if (word.incarnation != cluster->status.incarnation)
            on_word_of_other(cluster, &word, departed_us);
    }
}

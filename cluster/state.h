/* The state that the parts of the cluster share. Private to cluster/.
 *
 * There are two clocks. Ages use `now_us`, the real time. Deadlines use `awake_us`, which stands
 * still while our own loop is stalled, so that our stall is not held against the members; fields
 * on that clock end in `_at`. */
#pragma once

#include "cluster/assembler.h"
#include "cluster/cluster.h"
#include "common/list.h"

/* NNG silently drops what does not fit its queue of 16 frames. Heartbeats need the rest. */
#define WINDOW_FRAMES 12
#define GONE_AFTER_US (60 * SECOND_US)
#define MAX_JOIN_US (3 * SECOND_US)
#define REDIAL_US (200 * MILLISECOND_US)

enum link_stage {
    LINKS_DOWN,
    LINKS_DIALING,   /* the direct link */
    LINKS_GREETING,  /* until the member echoes our challenge */
    LINKS_ATTACHING, /* the broadcast link, until the member says that it hears it */
    LINKS_READY,
};

/* Our two links to a member and its two pipes to us, by enum link_kind. See handshake.c. */
struct links {
    enum link_stage stage;
    uint64_t stage_at;
    uint64_t dialed_at;
    uint64_t greeted_at;
    uint64_t lost_at;    /* when they last stopped being ready */
    uint64_t refused_us; /* since when its address has refused every dial, or zero */
    uint64_t link[2];
    bool broadcast_is_up;
    struct address local; /* our end of the direct link */
    uint64_t challenge;
    uint64_t challenged_us;
    uint64_t their_challenge;
    uint64_t their_probe;
    uint64_t their_serial[2];
    bool hears_broadcast; /* under `their_challenge` */

    /* Either link can die alone and in silence, so each must be seen to carry updates. */
    uint64_t heard_serial[2];     /* of the newest update on each of its pipes */
    uint64_t confirmed_serial[2]; /* of the newest that it has had on each of our links */
    uint64_t confirmed_at[2];
    uint64_t sent_direct_at;
};

/* A member as the receiver of our batches. See progress.c. */
struct progress {
    enum member_state state;
    bool has_reported; /* `acked` is meaningful */
    bool is_congested;
    uint64_t acked;
    uint64_t waits_from;   /* while it is in step */
    uint64_t missed_until; /* how much had been sent when it began to catch up */
    uint64_t replayed;     /* where the last round of replay ended */
    uint64_t repair_until; /* while it is in step: up to where the broadcast did not serve it */
    uint64_t advanced_at;  /* it last acknowledged something, or had nothing to acknowledge */
    uint64_t replayed_at;

    /* As of when it last began to lag. */
    uint64_t lagged_at;
    uint64_t lagged_serial;
    uint64_t lagged_heard_serial; /* on its broadcast pipe */
};

/* A member as the origin of batches that we run. See receiver.c. */
struct receiver {
    struct assembler batches;
    bool has_started; /* we have had an update, and so know where to begin */
    bool has_reported;
    uint64_t reported;
    size_t unanswered;
    uint64_t answered; /* where the last answered batch ends */
    bool is_waited_for;
    uint64_t waits_from;
    uint64_t settled;
    uint64_t made_us; /* the highest that we have given out */
    bool is_doubting; /* a hole that only stale frames have shown */
    uint64_t doubted_at;
    uint64_t doubted_us; /* the same moment, on the clock that runs while we are stalled */
};

/* What we have promised a member, and it us. See lease.h. */
struct leases {
    uint64_t granted_until_at;
    uint64_t held_until_us;
    uint64_t held_from; /* it covers the member's batches after this position */
};

/* A reliable stream each way between us and one member. See reliable.c. */
struct reliable_channel {
    struct journal out;
    uint64_t acked;
    uint64_t sent;        /* on any link */
    uint64_t sent_direct; /* on the direct link, where segments cannot overtake each other */
    uint64_t advanced_at;
    struct assembler in;
    uint64_t in_acked;
};

struct member {
    struct list link;
    uint64_t incarnation;
    char name[CLUSTER_MAX_NAME_SIZE + 1];
    struct address address;
    bool has_proved;     /* that it knows the secret; until then it is only a rumour */
    bool is_vouched_for; /* by a member that has had it in step */
    bool is_dead;        /* as our own dials show */
    bool has_ended;      /* as those or another member's word do */
    uint64_t met_us;
    uint64_t started_us; /* at the latest */
    uint64_t alive_us;   /* it was running then, or later */

    /* An epoch numbers one side's record of the other. A node that gave a member up and meets it
     * again has a higher one, which tells the member to start its channels afresh too. */
    uint64_t epoch;
    uint64_t their_epoch;

    uint64_t peer;     /* its number for unicasts */
    bool is_announced; /* as present */

    uint64_t heard_at;
    uint64_t serial;        /* of its newest update */
    uint64_t their_sent_us; /* in that update, on its clock */
    uint64_t received_us;   /* when that came */
    uint64_t echo_us;       /* our newest `sent_us` that it has confirmed */
    uint64_t echoed_at;
    uint64_t round_trip_us;
    bool has_welcomed; /* it waits for us, and has told us who else there is */
    bool is_header_due;
    bool is_peer_list_due;

    struct links links;
    struct progress progress;
    struct receiver receiver;
    struct leases leases;
    struct reliable_channel answers;
    struct reliable_channel
        unicasts[LANE_COUNT]; /* apart, so that a large one holds up no answer */
};

/* Our own batches. See send_log.c. */
struct send_log {
    struct journal journal; /* tagged with the uptime at which each was made */
    struct ring batches;    /* those not settled */
    struct ring window;     /* broadcast frames that a member in step has not acknowledged */
    uint64_t sent;
    uint64_t settled;
    size_t batches_since_frame;
    uint64_t gather_until_us;
};

/* The members that have left. See departures.c. */
struct departures {
    struct ring records;
    uint64_t serial; /* the highest of any record */
    struct buffer scratch;
};

enum cluster_phase {
    PHASE_JOINING,
    PHASE_SERVING,
    PHASE_FLUSHING, /* leaving: until the members have all our batches */
    PHASE_PARTING,  /* leaving: until they have heard our goodbye */
    PHASE_LEFT,
};

struct cluster {
    struct cluster_options options;
    struct cluster_status status;
    enum cluster_phase phase;
    uint64_t phase_at;

    uint64_t started_us;
    uint64_t now_us;
    uint64_t awake_us;
    uint64_t ticked_at;
    uint64_t heartbeat_at;
    uint64_t serial; /* the last one used, for a frame, link, epoch or challenge */
    bool is_congested;

    struct list members;
    size_t member_count;
    bool has_full_peer_list; /* a member that had itself joined has told us who there is */
    struct departures departures;

    struct list pipes;
    struct list seeds;
    bool seeds_are_complete;

    struct send_log send_log;

    /* Scratch space for composing frames. */
    struct buffer frame;
    struct buffer headers;
    uint64_t headers_serial; /* each of their receivers has had a frame at least this new */
    struct buffer peer_list;
    struct buffer answers;
    struct buffer unicasts[LANE_COUNT];
};

static inline struct member *member_of(struct list *link)
{
    return CONTAINER_OF(link, struct member, link);
}

static inline bool member_is_linked(const struct member *member)
{
    return member->links.stage == LINKS_READY;
}

static inline uint64_t uptime_us(const struct cluster *cluster)
{
    return cluster->now_us - cluster->started_us;
}

static inline uint64_t awake_since(const struct cluster *cluster, uint64_t at)
{
    return cluster->awake_us - at;
}

static inline uint64_t heartbeat_us(const struct cluster *cluster)
{
    return cluster->options.member_timeout_us / 5;
}

/* Longer than a heartbeat, which may be what carries an acknowledgement. */
static inline uint64_t resend_us(const struct cluster *cluster)
{
    return cluster->options.member_timeout_us / 4;
}

/* The least that a time measured on another node's clock can be on ours. */
static inline uint64_t less_drift(uint64_t duration_us)
{
    return duration_us - duration_us / 512;
}

/* The latest that it can have been on our clock, `age_us` before a frame that is here now was sent.
 * Only ages cross the wire, and the time in transit is left out. So the error is always towards
 * "later": towards delivering, and towards disconnecting. */
static inline uint64_t latest_time_us(const struct cluster *cluster, uint64_t age_us)
{
    return cluster->now_us - MIN(less_drift(age_us), cluster->now_us);
}

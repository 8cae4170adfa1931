/* One node's part in the cluster, as a state machine with no I/O: network events and the time go
 * in, frames and batches come out. docs/architecture.md explains the protocol.
 *
 * A batch is a run of bytes that every other member is given once, in order, and may answer. What
 * the bytes mean is the application's business.
 *
 * Use a cluster from one thread. Pass a freshly read time to each function: the ages that decide
 * who gets a replayed message depend on it. Callbacks may call only cluster_answer() and
 * cluster_send_unicast(). */
#pragma once

#include "common/address.h"
#include "common/blob.h"
#include "common/log.h"

#define CLUSTER_MAX_FRAME_SIZE (256 * KIB)
#define CLUSTER_MAX_NAME_SIZE 128
#define CLUSTER_MAX_MEMBERS 128

/* Members are sent a frame at least this often, so that silence shows well before a long
 * member-timeout. */
#define CLUSTER_MAX_HEARTBEAT_US SECOND_US

/* What cluster_status.is_refused means to an operator. */
#define CLUSTER_REFUSAL                                                                       \
    "a peer refuses this node, so their cluster-secret, cluster-tls settings or bus version " \
    "differ"

/* A link is a connection that we dial, to send on; the cluster numbers those, never twice the
 * same. A pipe is a connection to our inbox, to receive on; the network numbers those. */
enum link_kind {
    LINK_DIRECT,
    LINK_BROADCAST,
};

enum link_failure {
    LINK_CLOSED,      /* it had been up */
    LINK_REFUSED,     /* nothing listens at the address */
    LINK_REJECTED,    /* something does, but its TLS or its greeting is not ours */
    LINK_UNREACHABLE, /* any other reason, or none that is known */
};

/* The network may drop, delay or repeat any frame. It reports back through cluster_on_*(), later,
 * never from inside one of these. Frames are only borrowed. */
struct cluster_network {
    void *context;
    /* Makes one attempt. */
    void (*dial)(void *context, uint64_t link, enum link_kind kind, const struct address *address);
    /* Called once for each dial, even if the link has failed. */
    void (*hang_up)(void *context, uint64_t link);
    void (*send)(void *context, uint64_t direct_link, struct slice frame);
    /* Sends on every broadcast link that is up. */
    void (*broadcast)(void *context, struct slice frame);
    void (*close_pipe)(void *context, uint64_t pipe);
};

/* Identifies another member's batch until it is answered. */
struct cluster_batch_id {
    uint64_t origin;
    uint64_t position;
    uint64_t epoch;
    bool wants_answer; /* if not, the origin is not waiting and the answer may be empty */
};

struct cluster_application {
    void *context;

    /* Runs another member's batch, which is only borrowed. Each id must go to cluster_answer(),
     * now or later, in the order given. The batch was made at `made_us` on our clock or before, so
     * subscriptions younger than that must not see it. */
    void (*on_batch)(void *context, struct blob *batch, uint64_t made_us,
                     struct cluster_batch_id id);
    /* One member's answer to our batch, only borrowed. */
    void (*on_answer)(void *context, void *token, struct slice answer);
    /* No more answers will come for this batch. Batches settle in the order they were made. */
    void (*on_settled)(void *context, void *token);
    /* Batches made up to `until_us` may never arrive: whoever has been subscribed since then or
     * longer must be disconnected, before any later batch is run. */
    void (*on_loss)(void *context, uint64_t until_us);

    /* A node with no subscribers skips what it missed. */
    bool (*has_subscribers)(void *context);
    /* Whether subscribers need a pause before more is replayed to them. */
    bool (*is_congested)(void *context);
};

enum peer_state {
    PEER_PRESENT, /* unicasts are getting through */
    PEER_ABSENT,  /* they are kept, and will arrive if it comes back */
    PEER_GONE,    /* those under way may or may not have arrived, and no more will */
};

/* A large message holds up only those of its own lane. */
enum unicast_lane {
    LANE_REQUESTS,
    LANE_CONSENSUS,
    LANE_COUNT,
};

/* Unicasts go to one member, and arrive once and in their lane's order. A peer number, never zero,
 * stands for one unbroken session: a member that is given up and returns gets a new one. */
struct cluster_peer_callbacks {
    void *context;
    /* The message is only borrowed. Both may be NULL. */
    void (*on_unicast)(void *context, uint64_t peer, enum unicast_lane lane, struct blob *message);
    void (*on_peer)(void *context, uint64_t peer, enum peer_state state);
};

/* Everything it points to must outlive the cluster. */
struct cluster_options {
    const char *name;
    /* What others dial. With a wildcard host, each is told the address that we reach it from. */
    struct address address;
    struct slice secret;
    struct slice spare_secret; /* accepted from others too, unless it is empty */
    uint64_t member_timeout_us;
    size_t replay_log_size;
    /* For when nobody waits for batches to settle: under load, how long they may gather for a
     * frame.
     */
    uint64_t gather_us;
    /* Random for each start. The incarnation and every challenge are derived from it. */
    char entropy[32];
    struct log *log;
    struct cluster_network network;
    struct cluster_application application;
    struct cluster_peer_callbacks peer_callbacks;
};

enum member_state {
    MEMBER_LAGGING,     /* nobody waits for it, and the log keeps what it misses */
    MEMBER_CATCHING_UP, /* the log is being replayed to it */
    MEMBER_IN_STEP,     /* batches wait for its answer */
};

struct cluster_member_status {
    uint64_t incarnation;
    char name[CLUSTER_MAX_NAME_SIZE + 1];
    struct address address;
    enum member_state state;
    uint64_t round_trip_us;
    uint64_t backlog_bytes; /* of our batches that it has not acknowledged */
    uint64_t started_us;    /* at the latest */
    uint64_t silent_us;     /* since its last frame, less our own stalls */
};

struct cluster_seed_status {
    uint64_t incarnation; /* of the member there, which may be this node; zero if there is none */
    bool has_failed;      /* a probe has */
    bool is_refusing;
};

struct cluster_status {
    uint64_t incarnation;
    size_t members_in_step; /* this node included */
    bool is_refused;        /* by a seed, which keeps it from joining */
    size_t log_bytes;
    size_t buffered_bytes; /* messages that are partly received, or await an acknowledgement */
    uint64_t frames_sent;
    uint64_t frames_received;
    uint64_t frames_refused;  /* malformed, of another version or with a wrong signature */
    uint64_t unproven_closed; /* connections that were too many or too slow to prove themselves */
    uint64_t replayed_bytes;  /* sent again */
    uint64_t overflown_bytes; /* dropped from a full log while a member still needed them */
    uint64_t times_lagging;   /* a member fell out of step */
};

struct cluster *cluster_new(const struct cluster_options *options, uint64_t now_us);

/* Hangs up every link. Batches that have not settled never will. */
void cluster_free(struct cluster *cluster);

/* Replaces the addresses at which members are sought. `complete` says that every name has been
 * looked up at least once; a node does not count as joined before that. */
void cluster_set_seeds(struct cluster *cluster, const struct address *seeds, size_t count,
                       bool complete);

/* Takes a reference to `batch`. Nothing is sent before cluster_advance(). The caller must bound the
 * bytes in batches that have not settled. */
void cluster_send_batch(struct cluster *cluster, struct blob *batch, void *token, uint64_t now_us);

void cluster_answer(struct cluster *cluster, struct cluster_batch_id id, struct slice answer);

/* Takes a reference to `message`, unless the peer is gone. The caller must bound the bytes that are
 * under way. */
void cluster_send_unicast(struct cluster *cluster, uint64_t peer, enum unicast_lane lane,
                          struct blob *message);

/* Sends what is due and settles batches. Call it after each round of events and batches, and at
 * least every cluster_tick_us(). */
void cluster_advance(struct cluster *cluster, uint64_t now_us);

/* Whether batches and answers are gathering for a frame, so that cluster_advance() is due within
 * `gather_us`. */
bool cluster_is_gathering(const struct cluster *cluster);

uint64_t cluster_tick_us(const struct cluster *cluster);

/* `local` is our own end of the link. */
void cluster_on_link_up(struct cluster *cluster, uint64_t link, const struct address *local,
                        uint64_t now_us);
void cluster_on_link_down(struct cluster *cluster, uint64_t link, enum link_failure failure,
                          uint64_t now_us);
void cluster_on_pipe_open(struct cluster *cluster, uint64_t pipe, const struct address *remote,
                          uint64_t now_us);
/* After the last of its frames. */
void cluster_on_pipe_closed(struct cluster *cluster, uint64_t pipe);
void cluster_on_frame(struct cluster *cluster, uint64_t pipe, struct slice frame, uint64_t now_us);

/* Whether clients may be served: every member we know of waits for us, or we have waited long
 * enough and no seed refuses us. Once true, it stays true. */
bool cluster_has_joined(const struct cluster *cluster);

/* Waits for acknowledgements and says goodbye, each with a deadline. Make no more batches. */
void cluster_leave(struct cluster *cluster);
bool cluster_has_left(const struct cluster *cluster);

struct cluster_status cluster_status(const struct cluster *cluster);

/* Describes the other members, from index 0, and returns false after the last. */
bool cluster_member_status(const struct cluster *cluster, size_t index,
                           struct cluster_member_status *status);

struct cluster_seed_status cluster_seed_status(const struct cluster *cluster,
                                               const struct address *seed);

/* Of a former member, while it is remembered. */
bool cluster_has_said_goodbye(const struct cluster *cluster, uint64_t incarnation);

const char *member_state_name(enum member_state state);

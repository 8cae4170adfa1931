/* The two kinds of frame that cross the bus, and nothing about when to send them. Every frame
 * begins with the version and the kind; integers are little-endian.
 *
 * The format grows without a new version. Each structure has its size in front, and a reader skips
 * the fields at its end that it does not know, as it skips a frame of an unknown kind. So add
 * fields at the end, and let zero mean what an older sender does. */
#pragma once

#include "cluster/cluster.h"
#include "common/codec.h"

#define WIRE_VERSION 3

enum wire_kind {
    WIRE_HELLO = 1,
    WIRE_UPDATE = 2,
};

/* The handshake, signed with the cluster secret. */
struct wire_hello {
    uint64_t from;
    uint64_t to;        /* zero for a probe at a seed's address */
    uint64_t serial;    /* rises with every frame of the sender, so a repeat is recognised */
    uint64_t epoch;     /* see struct member */
    uint64_t challenge; /* to be echoed */
    uint64_t echo;      /* the receiver's challenge */
    uint64_t probe;     /* the challenge in the receiver's last probe */
    uint64_t uptime_us;
    uint64_t lease_us;    /* the sender will settle no batch without the receiver for so long */
    uint8_t link_kind;    /* the kind of link that it was sent on */
    bool wants_reply;     /* the sender's links are not ready yet */
    bool hears_broadcast; /* the receiver's broadcast link was proved under `echo` */
    struct slice name;
    struct address address;
};

/* Part of a stream of messages; see journal.h. */
struct wire_segment {
    uint64_t position;
    struct slice bytes;
};

/* One stream's share of a peer header; see reliable.h. */
struct wire_channel {
    uint64_t acked; /* how much of the receiver's stream the sender has */
    struct wire_segment segment;
};

/* What an update tells one member. */
struct wire_peer_header {
    uint64_t to;
    uint64_t epoch;           /* the receiver's */
    bool waiting;             /* the sender waits for the receiver's answers... */
    uint64_t waits_from;      /* ...to batches that end after this position */
    uint64_t lease_us;        /* and will not stop waiting for so long; see lease.h */
    bool congested;           /* the sender asks for a pause in replay */
    bool wants_echo;          /* the sender asks for a peer header at once */
    uint64_t heard_us;        /* the newest `sent_us` that the sender has had from the receiver */
    uint64_t held_us;         /* how long ago it had that */
    uint64_t heard_serial[2]; /* of the newest update on each kind of the receiver's links */
    struct wire_channel answers;
    struct wire_channel unicasts[LANE_COUNT];
};

/* A member that the sender sees in step. */
struct wire_peer {
    uint64_t incarnation;
    struct address address;
};

/* A member that the sender knows to have ended, or has given up; see departures.h. */
struct wire_departure {
    uint64_t incarnation;
    uint64_t age_us;  /* it did so at least this long before the update was sent */
    uint64_t settled; /* at most; UINT64_MAX if the sender cannot tell */
    bool has_ended;
};

/* Everything but the handshake: batches, answers, heartbeats, replay and goodbye. Its times are on
 * the sender's clock, counted from the sender's start. */
struct wire_update {
    uint64_t serial;
    uint64_t sent_us;
    uint64_t settled;  /* batches up to here may have been reported to clients as done */
    uint64_t floor;    /* batches up to here can no longer be replayed */
    uint64_t floor_us; /* when the last of those was made */
    bool has_joined;
    bool goodbye;
    bool has_peer_list;
    struct slice peer_list; /* encoded peers */
    struct slice headers;   /* encoded peer headers */
    struct slice departures;
    struct wire_segment batches;
};

/* Returns the kind, which may be an unknown one, -EPROTONOSUPPORT for another version, or -EBADMSG.
 */
int wire_kind_of(struct slice frame);

void wire_encode_hello(struct buffer *out, const struct wire_hello *hello, struct slice secret);

/* Returns -EACCES for a wrong signature, or -EBADMSG. Decoded slices point into `frame`. */
int wire_decode_hello(struct wire_hello *hello, struct slice frame, struct slice secret);

/* The batches' bytes come last and have no size of their own, so more may be appended to `out`. */
void wire_encode_update(struct buffer *out, const struct wire_update *update);
int wire_decode_update(struct wire_update *update, struct slice frame);

void wire_encode_peer_header(struct buffer *out, const struct wire_peer_header *header);
void wire_encode_peer(struct buffer *out, const struct wire_peer *peer);
void wire_encode_departure(struct buffer *out, const struct wire_departure *departure);

/* Each takes one item off the front, and returns false at the end or at a malformed one. */
bool wire_next_peer_header(struct slice *headers, struct wire_peer_header *header);
bool wire_next_peer(struct slice *peer_list, struct wire_peer *peer);
bool wire_next_departure(struct slice *departures, struct wire_departure *departure);

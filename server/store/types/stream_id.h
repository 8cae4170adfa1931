/* The id of a stream's entry. */
#pragma once

#include "common/codec.h"

struct stream_id {
    uint64_t ms;
    uint64_t sequence;
};

#define STREAM_ID_MIN ((struct stream_id){0, 0})
#define STREAM_ID_MAX ((struct stream_id){UINT64_MAX, UINT64_MAX})

static inline bool stream_id_less(struct stream_id a, struct stream_id b)
{
    return a.ms != b.ms ? a.ms < b.ms : a.sequence < b.sequence;
}

static inline bool stream_id_equal(struct stream_id a, struct stream_id b)
{
    return a.ms == b.ms && a.sequence == b.sequence;
}

/* Each returns false, and leaves it as it is, if there is no next or previous one. */
bool stream_id_increment(struct stream_id *id);
bool stream_id_decrement(struct stream_id *id);

/* Both numbers big-endian, so that the bytes are in the same order as the ids. */
struct stream_id_key {
    char bytes[2 * sizeof(uint64_t)];
};

/* The result lies in `key`. */
struct slice stream_id_encode(struct stream_id id, struct stream_id_key *key);
struct stream_id stream_id_decode(struct decoder *in);

struct stream_id_text {
    char bytes[2 * sizeof("18446744073709551615")];
};

/* "1526919030474-55". The result lies in `text`. */
struct slice stream_id_format(struct stream_id id, struct stream_id_text *text);

/* If there is no dash, the sequence is `sequence`. */
bool stream_id_parse(struct slice text, uint64_t sequence, struct stream_id *id);

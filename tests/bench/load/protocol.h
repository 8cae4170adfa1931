/* The client's side of RESP and of NATS, behind one interface. */
#pragma once

#include "common/buffer.h"
#include "tests/bench/load/options.h"

/* Commands to send, and the number of replies that they will get. */
struct request {
    struct buffer bytes;
    size_t replies;
};

struct message {
    struct slice pattern; /* that it matched, or empty */
    struct slice channel;
    struct slice payload;
};

struct reply_reader {
    size_t elements_due; /* of a reply that has begun */
};

struct protocol {
    void (*greet)(struct request *, const struct options *);
    void (*ping)(struct request *);

    /* `id` counts a connection's subscriptions from 0, channels first. */
    void (*subscribe)(struct request *, const struct options *, struct slice name, bool is_pattern,
                      size_t id);

    /* Adds a whole pipeline of copies of `message`, the last of which is answered. */
    void (*publish)(struct request *, const struct options *, const struct message *);

    /* Adds what a subscriber receives for `message`. */
    void (*deliver)(struct buffer *, const struct options *, const struct message *);

    /* Takes what it can from `input`, up to the end of `most` replies, and returns how many ended.
     * Exits on an error reply. */
    size_t (*read_replies)(struct reply_reader *, struct slice *input, size_t most);
};

extern const struct protocol resp_protocol;
extern const struct protocol nats_protocol;

void resp_add_command(struct request *request, const struct slice *words, size_t count);

/* Takes a line and its CRLF from `input`. Returns false if the line is not all there. */
static inline bool protocol_take_line(struct slice *input, struct slice *line)
{
    /* Most lines are four bytes, for which memchr() costs more than it saves. */
    for (size_t size = 2; size <= input->size; size++) {
        if (input->data[size - 1] == '\n') {
            *line = (struct slice){slice_take(input, size).data, size - 2};
            return true;
        }
    }
    return false;
}

/* SRANDMEMBER and its kind. */
#pragma once

#include "server/commands/store/handler.h"

/* How the elements of a hash, a set or a sorted set are written. */
struct listing {
    struct store_call *call;
    bool has_names;
    bool has_values;
    bool has_pairs; /* RESP3 makes an array of each name and its value */
};

/* Begins the array for so many elements. */
void listing_begin(const struct listing *listing, uint64_t count);

/* Writes the start of an element, and returns whether there was room. */
bool listing_add_name(const struct listing *listing, struct slice name);

/* Replies with the key's elements of these ranks. */
typedef void span_writer(struct listing *listing, struct key *key, struct span span);

/* Writes `count` different elements, at most as many as there are. Returns false if it has replied
 * with an error. */
bool sample_distinct(struct listing *listing, struct key *key, uint64_t count, span_writer *write);

/* The whole command. `option` is the word that asks for the values too, if there is one. */
void sample_command(struct store_call *call, enum key_type type, const char *option,
                    span_writer *write);

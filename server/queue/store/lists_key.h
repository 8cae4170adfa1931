/* The keys of the lists' records: an owner's prefix and a number, so that the records of one owner
 * lie together and in order. */
#pragma once

#include "server/queue/store/store.h"

#define LISTS_PREFIX_SIZE 12

struct lists_key {
    char prefix[LISTS_PREFIX_SIZE];
    char number[sizeof(uint64_t)];
};

static inline void big_endian_write(char *bytes, size_t width, uint64_t value)
{
    for (; width > 0; value >>= 8)
        bytes[--width] = (char)value;
}

static inline uint64_t big_endian_read(const char *bytes, size_t width)
{
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return value;
}

static inline uint64_t lists_key_number(const struct lists_key *key)
{
    return big_endian_read(key->number, sizeof(key->number));
}

/* The key of the same owner with another number. */
static inline struct lists_key lists_key_at(struct lists_key key, uint64_t number)
{
    big_endian_write(key.number, sizeof(key.number), number);
    return key;
}

static inline struct slice lists_key_slice(const struct lists_key *key)
{
    return (struct slice){(const char *)key, sizeof(*key)};
}

/* Moves `key` to the record that store_seek() finds, and gives its value unless that is NULL. */
bool lists_key_seek(struct store *store, struct lists_key *key, size_t prefix_size,
                    enum store_direction direction, struct slice *value);

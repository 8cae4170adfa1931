/* The keys of most records: an owner's prefix and a number, so that the records of one owner
 * lie together and in order. */
#pragma once

#include "server/store/disk/records.h"

#define RECORD_PREFIX_SIZE 12
#define RECORD_TAG_SIZE 4

struct record_key {
    char prefix[RECORD_PREFIX_SIZE];
    char number[sizeof(uint64_t)];
};

/* For both, `width` is at most 8. */
static inline void big_endian_write(char *bytes, size_t width, uint64_t value)
{
    uint64_t big = htobe64(value);
    memcpy(bytes, (const char *)&big + sizeof(big) - width, width);
}

static inline uint64_t big_endian_read(const char *bytes, size_t width)
{
    uint64_t big = 0;
    memcpy((char *)&big + sizeof(big) - width, bytes, width);
    return be64toh(big);
}

static inline uint64_t record_key_number(const struct record_key *key)
{
    return big_endian_read(key->number, sizeof(key->number));
}

/* The key of the same owner with another number. */
static inline struct record_key record_key_at(struct record_key key, uint64_t number)
{
    big_endian_write(key.number, sizeof(key.number), number);
    return key;
}

/* For an owner whose prefix is a tag, 3 zero bytes and a u64. */
static inline struct record_key record_key_of(char tag, uint64_t owner, uint64_t number)
{
    struct record_key key = {.prefix = {tag}};
    big_endian_write(key.prefix + RECORD_TAG_SIZE, sizeof(owner), owner);
    return record_key_at(key, number);
}

static inline uint64_t record_key_owner(const struct record_key *key)
{
    return big_endian_read(key->prefix + RECORD_TAG_SIZE, sizeof(uint64_t));
}

static inline struct slice record_key_slice(const struct record_key *key)
{
    return (struct slice){(const char *)key, sizeof(*key)};
}

/* Moves `key` to the record that records_seek() finds, and gives its value unless that is NULL. */
bool record_key_seek(struct records *records, struct record_key *key, size_t prefix_size,
                     enum seek_direction direction, struct slice *value);

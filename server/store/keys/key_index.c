#include "server/store/keys/key_index.h"

#include <errno.h>

struct expiry_key {
    char tag;
    char expires_ms[sizeof(uint64_t)];
    char place[RECORD_PREFIX_SIZE];
};

struct queue_key {
    char tag;
    char place[RECORD_PREFIX_SIZE];
    char beyond; /* only for seeking */
};

#define QUEUE_KEY_SIZE offsetof(struct queue_key, beyond)

static void set(struct records *records, const void *key, size_t size, bool is_there)
{
    if (is_there)
        records_put(records, (struct slice){key, size}, SLICE(""));
    else
        records_delete(records, (struct slice){key, size});
}

static void set_expiry(struct records *records, struct record_key place, int64_t expires_ms,
                       bool is_there)
{
    struct expiry_key key = {.tag = 'x'};
    big_endian_write(key.expires_ms, sizeof(key.expires_ms), (uint64_t)expires_ms);
    memcpy(key.place, place.prefix, sizeof(key.place));
    if (expires_ms != 0)
        set(records, &key, sizeof(key), is_there);
}

static struct queue_key queue_key_of(struct record_key place)
{
    struct queue_key key = {.tag = 'q'};
    memcpy(key.place, place.prefix, sizeof(key.place));
    return key;
}

static bool is_queue(enum key_type type)
{
    return type == TYPE_LIST || type == TYPE_STREAM;
}

void key_index_update(struct records *records, struct record_key place, struct key_traits before,
                      struct key_traits after)
{
    if (before.expires_ms != after.expires_ms) {
        set_expiry(records, place, before.expires_ms, false);
        set_expiry(records, place, after.expires_ms, true);
    }
    if (is_queue(before.type) != is_queue(after.type)) {
        struct queue_key key = queue_key_of(place);
        set(records, &key, QUEUE_KEY_SIZE, is_queue(after.type));
    }
}

/* Both kinds of key end with the place. Returns what comes before it, or NULL. */
static const char *seek(struct records *records, struct slice from, size_t size,
                        struct record_key *place)
{
    struct found_record found;
    if (!records_seek(records, from, 1, SEEK_FORWARD, &found))
        return NULL;
    if (found.key.size != size) {
        records_fail(records, -EBADMSG);
        return NULL;
    }
    *place = (struct record_key){0};
    memcpy(place->prefix, found.key.data + size - RECORD_PREFIX_SIZE, RECORD_PREFIX_SIZE);
    return found.key.data;
}

bool key_index_first_expiry(struct records *records, int64_t *expires_ms, struct record_key *place)
{
    const char *key = seek(records, SLICE("x"), sizeof(struct expiry_key), place);
    if (key)
        *expires_ms = (int64_t)big_endian_read(key + 1, sizeof(uint64_t));
    return key != NULL;
}

bool key_index_next_queue(struct records *records, struct record_key *place)
{
    struct queue_key key = queue_key_of(*place);
    return seek(records, (struct slice){(const char *)&key, sizeof(key)}, QUEUE_KEY_SIZE, place) !=
           NULL;
}

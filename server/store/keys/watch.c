#include "server/store/keys/watch.h"

#include "common/codec.h"

static uint64_t version_of(const struct key *key)
{
    return key_exists(key) ? key->record.version : 0;
}

void watch_key(struct key *key, struct buffer *tokens)
{
    if (!key_exists(key)) {
        if (key->record.expires_ms == 0) {
            key_create(key, TYPE_NONE);
            key->record.version = 0;
        }
        key_set_expiry(key, key->keyspace->now_ms + WATCH_ABSENCE_MS);
    }
    encode_u8(tokens, (uint8_t)key->name.database);
    encode_bytes(tokens, key->name.bytes);
    encode_u64(tokens, key->keyspace->summary.identity.id);
    buffer_append(tokens, (struct slice){key->record.id.prefix, RECORD_PREFIX_SIZE});
    encode_u64(tokens, version_of(key));
}

/* Takes a token, and returns its key if that is as it was. */
static struct key *take_token(struct keyspace *keyspace, struct decoder *in)
{
    struct key_name name = {.database = decode_u8(in)};
    name.bytes = decode_bytes(in);
    uint64_t store_id = decode_u64(in);
    struct slice id = decode_raw(in, RECORD_PREFIX_SIZE);
    uint64_t version = decode_u64(in);
    if (in->failed || name.database >= KEY_DATABASE_COUNT || name.bytes.size > KEY_MAX_NAME_SIZE ||
        store_id != keyspace->summary.identity.id)
        return NULL;
    keyspace_settle(keyspace);
    struct key *key = keyspace_find(keyspace, name);
    return slice_equal(id, (struct slice){key->record.id.prefix, RECORD_PREFIX_SIZE}) &&
                   version == version_of(key)
               ? key
               : NULL;
}

bool watch_holds(struct keyspace *keyspace, struct slice tokens)
{
    for (struct decoder in = {.rest = tokens}; in.rest.size > 0;)
        if (!take_token(keyspace, &in))
            return false;
    return true;
}

void watch_release(struct keyspace *keyspace, struct slice tokens)
{
    for (struct decoder in = {.rest = tokens}; in.rest.size > 0;) {
        struct key *key = take_token(keyspace, &in);
        if (!key || key_exists(key))
            continue;
        if (key->record.version-- > 1)
            key_mark(key);
        else
            key_forget(key);
    }
}

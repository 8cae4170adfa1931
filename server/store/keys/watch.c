#include "server/store/keys/watch.h"

#include "common/codec.h"

void watch_key(struct key *key, struct buffer *tokens)
{
    if (!key_exists(key)) {
        if (key->record.expires_ms == 0)
            key_create(key, TYPE_NONE);
        key->record.expires_ms = key->keyspace->now_ms + WATCH_ABSENCE_MS;
        key_mark(key);
    }
    encode_u8(tokens, (uint8_t)key->name.database);
    encode_bytes(tokens, key->name.bytes);
    encode_u64(tokens, key->keyspace->summary.identity.id);
    buffer_append(tokens, (struct slice){key->record.id.prefix, RECORD_PREFIX_SIZE});
    encode_u64(tokens, key->record.version);
}

static bool next_holds(struct keyspace *keyspace, struct decoder *in)
{
    struct key_name name = {.database = decode_u8(in)};
    name.bytes = decode_bytes(in);
    if (name.database >= KEY_DATABASE_COUNT || name.bytes.size > KEY_MAX_NAME_SIZE)
        return false;
    keyspace_settle(keyspace);
    const struct key_record *record = &keyspace_find(keyspace, name)->record;
    return decode_u64(in) == keyspace->summary.identity.id &&
           slice_equal(decode_raw(in, RECORD_PREFIX_SIZE),
                       (struct slice){record->id.prefix, RECORD_PREFIX_SIZE}) &&
           decode_u64(in) == record->version;
}

bool watch_holds(struct keyspace *keyspace, struct slice tokens)
{
    struct decoder in = {.rest = tokens};
    while (in.rest.size > 0)
        if (!next_holds(keyspace, &in))
            return false;
    return true;
}

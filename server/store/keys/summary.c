#include "server/store/keys/summary.h"

#include "common/codec.h"

#define SUMMARY_KEY SLICE("summary")
/* In the year 2242. It keeps the sum of two billion from overflowing. */
#define LAST_COUNTED_EXPIRY_S (INT64_C(1) << 33)

void summary_load(struct keyspace_summary *summary, struct records *records)
{
    struct decoder in = {.rest = SLICE("")};
    records_get(records, SUMMARY_KEY, &in.rest);
    summary->identity = store_identity_decode(&in);
    summary->last_number = decode_u64(&in);
    for (size_t i = 0; i < KEY_DATABASE_COUNT; i++) {
        struct database_summary *database = &summary->databases[i];
        database->generation = (uint16_t)decode_integer(&in, sizeof(uint16_t));
        database->keys = decode_u64(&in);
        database->expiring_keys = decode_u64(&in);
        database->expiry_sum_s = decode_u64(&in);
    }
}

void summary_save(const struct keyspace_summary *summary, struct records *records)
{
    struct buffer value = {0};
    store_identity_encode(summary->identity, &value);
    encode_u64(&value, summary->last_number);
    for (size_t i = 0; i < KEY_DATABASE_COUNT; i++) {
        const struct database_summary *database = &summary->databases[i];
        encode_integer(&value, database->generation, sizeof(uint16_t));
        encode_u64(&value, database->keys);
        encode_u64(&value, database->expiring_keys);
        encode_u64(&value, database->expiry_sum_s);
    }
    records_put(records, SUMMARY_KEY, buffer_slice(&value));
    buffer_fini(&value);
}

static void count(struct database_summary *database, struct key_traits key, uint64_t sign)
{
    if (key.type == TYPE_NONE)
        return;
    database->keys += sign;
    database->expiring_keys += key.expires_ms != 0 ? sign : 0;
    database->expiry_sum_s += sign * (uint64_t)MIN(key.expires_ms / 1000, LAST_COUNTED_EXPIRY_S);
}

bool summary_count_key(struct database_summary *database, struct key_traits before,
                       struct key_traits after)
{
    count(database, before, UINT64_MAX);
    count(database, after, 1);
    return before.type != after.type || before.expires_ms != after.expires_ms;
}

uint64_t summary_average_ttl_ms(const struct database_summary *database, int64_t now_ms)
{
    uint64_t expiry_ms = database->expiry_sum_s / MAX(database->expiring_keys, 1) * 1000;
    return expiry_ms - MIN(expiry_ms, (uint64_t)now_ms);
}

#include "cluster/consensus/entry.h"

#include "cluster/consensus/configuration.h"

void entry_encode(struct entry entry, struct buffer *out)
{
    encode_u64(out, entry.term);
    encode_u8(out, (uint8_t)entry.kind);
    encode_bytes(out, entry.data);
}

static bool is_configuration(struct slice data)
{
    struct configuration configuration;
    struct decoder in = {.rest = data};
    configuration_decode(&configuration, &in);
    return !in.failed && configuration_count_voters(&configuration) > 1;
}

bool entry_next(struct slice *rest, struct entry *entry)
{
    struct decoder in = {.rest = *rest};
    entry->term = decode_u64(&in);
    uint8_t kind = decode_u8(&in);
    entry->data = decode_bytes(&in);
    if (in.failed || entry->term == 0 || kind < ENTRY_CHANGES || kind > ENTRY_CONFIGURATION ||
        (kind == ENTRY_CONFIGURATION && !is_configuration(entry->data)))
        return false;
    entry->kind = kind;
    *rest = in.rest;
    return true;
}

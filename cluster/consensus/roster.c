#include "cluster/consensus/roster.h"

const char *copy_state_name(enum copy_state state)
{
    static const char *const names[COPY_STATE_COUNT] = {
        [COPY_NONE] = "none",       [COPY_STARTING] = "starting",   [COPY_EMPTY] = "empty",
        [COPY_LONE] = "lone",       [COPY_REFILLING] = "refilling", [COPY_FOLLOWING] = "following",
        [COPY_LEADING] = "leading", [COPY_FAILED] = "failed",
    };
    return names[state];
}

void copy_status_encode(const struct copy_status *status, struct buffer *out)
{
    encode_u8(out, (uint8_t)status->state);
    encode_u64(out, status->id);
    encode_u64(out, status->group);
    encode_u8(out, status->is_leaving);
    encode_u8(out, status->has_caught_up);
    configuration_encode(&status->configuration, out);
    for (size_t i = 0; i < status->configuration.count; i++)
        encode_u64(out, status->lags[i]);
}

void copy_status_decode(struct copy_status *status, struct decoder *in)
{
    uint8_t state = decode_u8(in);
    status->state = state < COPY_STATE_COUNT ? state : COPY_STARTING;
    status->id = decode_u64(in);
    status->group = decode_u64(in);
    status->is_leaving = decode_u8(in);
    status->has_caught_up = decode_u8(in);
    configuration_decode(&status->configuration, in);
    for (size_t i = 0; i < status->configuration.count; i++)
        status->lags[i] = decode_u64(in);
}

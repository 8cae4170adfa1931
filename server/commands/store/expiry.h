/* The times that commands give for a key to expire. */
#pragma once

#include "server/commands/store/handler.h"

/* Bits. */
enum time_form {
    TIME_IN_SECONDS = 0,
    TIME_IN_MILLISECONDS = 1 << 0,
    TIME_SINCE_1970 = 1 << 1,
};

/* Reads a time of at least `least`, or replies with an error and returns false. */
bool expiry_parse(const struct store_call *call, size_t index, unsigned form, int64_t least,
                  int64_t *expires_ms);

/* The key must exist. It is deleted if that time has come. */
void expiry_set(struct key *key, int64_t expires_ms);

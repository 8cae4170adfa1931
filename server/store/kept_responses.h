/* The sessions that the store knows, and the responses that they have not acknowledged.
 *
 *     session    key    'r', 3 zero bytes, u64 session, u64 0
 *                value  u64 when its worker was last known to run, in microseconds since 1970
 *     responses  key    'r', 3 zero bytes, u64 session, u64 serial
 *                value  the body of a MESSAGE_RESPONSES, as an item
 *
 * No session has the id 0; see publications.h. A response that is held (see protocol.h) has a
 * serial beyond KEPT_MAX_SERIAL, by its request's number. */
#pragma once

#include "server/store/disk/records.h"

/* No session gets so far. */
#define KEPT_MAX_SERIAL (UINT64_MAX / 2)

bool kept_session_exists(struct records *records, uint64_t session);
void kept_session_put(struct records *records, uint64_t session, uint64_t wall_us);

/* Finds the first session after `*session`, or returns false. */
bool kept_session_next(struct records *records, uint64_t *session, uint64_t *wall_us);

/* With its responses. */
void kept_session_delete(struct records *records, uint64_t session);

/* Counts the room for so many bytes, which are put later in the turn. */
void kept_responses_reserve(struct records *records, size_t size);
void kept_responses_put(struct records *records, uint64_t session, uint64_t serial,
                        struct slice responses);

/* Appends the first that come after `*serial`, as far as `last`, to `out` and gives their serial,
 * or returns false. */
bool kept_responses_next(struct records *records, uint64_t session, uint64_t *serial, uint64_t last,
                         struct buffer *out);

/* Those after the first serial, as far as the second. */
void kept_responses_delete(struct records *records, uint64_t session, uint64_t after,
                           uint64_t last);

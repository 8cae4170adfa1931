/* Gives the state machine its orders, and above all the entries that are committed. */
#pragma once

#include "cluster/consensus/state.h"

/* Takes over the contents of `data`. Either may be NULL. */
void apply_order(struct consensus *consensus, enum machine_event_type type, uint64_t number,
                 struct buffer *data, const struct log_position *position);

/* Moves `applied` on. A machine that leads has made the changes itself, and is not given them. */
void apply_committed(struct consensus *consensus);

/* Whether the machine holds just what `applied` says, or has proposals beyond that. */
bool apply_is_whole(const struct consensus *consensus);

/* Appends the changes of the entries from `*next` on to `out`, unless that is NULL, until it has
 * `enough` bytes. It stops after `through`, or before parts whose end is beyond it. */
void apply_gather(struct wal *wal, uint64_t *next, uint64_t through, struct buffer *out,
                  size_t enough);

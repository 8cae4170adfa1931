/* Fetches a whole copy from another, while both go on serving.
 *
 * The records come a piece at a time, each as it is when it is read, and between the pieces come
 * the entries that have been committed meanwhile. A record that no entry touches is right in any
 * piece, and the last entry that touches one makes it right. So at the end the new copy is exactly
 * the source's, though the source has held no snapshot open, and has kept only a moment's log. */
#pragma once

#include "cluster/consensus/state.h"

/* Does nothing if one is under way. */
void refill_start(struct consensus *consensus, uint64_t group);
void refill_abandon(struct consensus *consensus);

/* Asks for the next piece. Returns true once all are there, with `target` as their position. */
bool refill_advance(struct consensus *consensus);

void refill_on_message(struct consensus *consensus, const struct consensus_message *message);

/* The peer to fetch from, or NULL. */
struct peer *refill_find_source(const struct consensus *consensus);

/* What became of the members that have left, and what that means for our subscribers.
 *
 * A member that has ended will replay nothing, and one that is given up may never. So at that
 * moment either we know that we have every batch that it settled, or we report a loss. We know from
 * its goodbye, from its lease (see lease.h), or from another member that knows.
 *
 * Each update tells of the departures that its receivers have not confirmed yet, ahead of its
 * batches. So no batch that was made after a departure was known is run before it is known here. */
#pragma once

#include "cluster/state.h"

void departures_init(struct departures *departures);
void departures_fini(struct departures *departures);

/* The member had ended by `ended_us`, and settled nothing beyond `most_settled`, which may be
 * UINT64_MAX. `reason` completes "member X has ended: ", and is NULL if that has been logged. */
void departures_on_end(struct cluster *cluster, struct member *member, uint64_t ended_us,
                       uint64_t most_settled, const char *reason);

/* The member has been silent for too long, and may be running or not. */
void departures_give_up(struct cluster *cluster, const struct member *member);

/* Any member that was given up at `address`, or under `name` unless that is NULL, had ended by
 * `ended_us`. */
void departures_on_vacancy(struct cluster *cluster, const struct address *address, const char *name,
                           uint64_t ended_us);

/* Takes back an end that the member's latest sign of life disproves. */
void departures_on_life(struct cluster *cluster, struct member *member);

/* Keeps our place in the batches of a member that is being freed, and gives it back to one that has
 * returned, so that none runs twice. */
void departures_save_place(struct cluster *cluster, const struct member *member, bool is_final);
void departures_restore_place(struct cluster *cluster, struct member *member);

/* Whether its place was saved as final. */
bool departures_is_final(const struct cluster *cluster, uint64_t incarnation);

/* Encodes those that are newer than the frame `serial`. Valid until the next call. */
struct slice departures_write(struct cluster *cluster, uint64_t serial);
void departures_read(struct cluster *cluster, struct slice encoded);

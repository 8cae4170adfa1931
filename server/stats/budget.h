/* max-client-memory: all that clients can make the node hold, counted in bytes. Safe from any
 * thread.
 *
 * Memory is *held* by a client, for as long as that pleases: its input, its outbox, its names. Or
 * it is *in flight*, and goes by itself: batches, store commands, replies being built. Too much in
 * flight makes large requests wait and large replies fail. Too much held closes the largest client.
 */
#pragma once

#include "server/stats/stats.h"

/* A request or a reply below this size never waits and never fails for want of memory. */
#define BUDGET_SMALL_SIZE (256 * KIB)

/* What each argument or queued command may cost on its way, besides its bytes. */
#define BUDGET_ITEM_SIZE 64

/* Zeroed at first, but for the first two fields. */
struct budget {
    atomic_size_t limit;           /* a reload may change it */
    const struct stats_set *stats; /* where the workers count what is held */
    atomic_size_t in_flight;
    atomic_size_t on_bus; /* set by the membership; it presses on the rest, and yields to nothing */
    atomic_size_t in_store; /* likewise, for the blocking commands that wait on the queue node */
    _Atomic uint64_t upload_until_us;
};

size_t budget_used(const struct budget *budget);

/* Whether clients must be closed. */
bool budget_is_exceeded(const struct budget *budget);

/* Whether a client that has `own_size` bytes of names, the new ones included, may add `size` of
 * them. The more it has, the sooner it is refused, which leaves room for the others. */
bool budget_has_room_for_names(const struct budget *budget, size_t size, size_t own_size);

/* Whether a client may send more of a request that has `size` bytes so far. When memory is short
 * the largest take turns, so that some finish instead of all being closed half way. `turn` is the
 * client's, and zero at first. */
bool budget_may_upload(struct budget *budget, size_t size, uint64_t *turn, uint64_t now_us);
void budget_end_upload(struct budget *budget, uint64_t *turn);

/* Memory in flight that is there already, or cannot wait. */
void budget_add(struct budget *budget, size_t size);
void budget_release(struct budget *budget, size_t size);

/* Whether budget_admit() is worth trying again. */
bool budget_is_admitting(const struct budget *budget);

/* Makes room for running a large request. Returns what to release afterwards, or zero if it has to
 * wait. */
size_t budget_admit(struct budget *budget, size_t request_size);

/* Room for a reply that grows. Zeroed at first, but for `budget`, which may be NULL for no limit.
 */
struct reservation {
    struct budget *budget;
    size_t size;
};

/* Returns whether there is room for `copies` of a reply of `reply_size` bytes in all. */
bool reservation_cover(struct reservation *reservation, size_t reply_size, size_t copies);
void reservation_release(struct reservation *reservation);

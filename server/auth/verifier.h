/* Checks passwords for one worker without ever making it wait: an attempt that may be a guess is
 * held before it is looked at, and slow hashes are computed on another thread, one at a time. */
#pragma once

#include <uv.h>

#include "common/list.h"
#include "server/auth/user.h"

#define VERIFIER_HOLD_MS 500

struct attempt {
    struct user *user; /* NULL if there is none of that name */
    bool is_done;
    bool is_right;

    /* The verifier's own. */
    struct list link;
    void *owner; /* NULL once it is abandoned */
    struct buffer password;
    uint64_t held_until_ms;
};

struct verifier {
    void (*on_done)(void *owner);
    struct list held;
    uv_timer_t timer;
    struct list unhashed;
    struct list unhashed_suspects; /* they come after all others */
    struct attempt *hashing;
    uv_work_t work;
};

void verifier_init(struct verifier *verifier, uv_loop_t *loop, void (*on_done)(void *owner));

/* Every attempt must have been ended. The memory is in use until the loop has ended. */
void verifier_close(struct verifier *verifier);

/* Takes over the reference to `user`. Unless the attempt is done at once, on_done is called when it
 * is. */
struct attempt *verifier_start(struct verifier *verifier, void *owner, struct user *user,
                               struct slice password, bool is_suspect);

/* Frees an attempt, done or not. Accepts NULL. */
void verifier_end(struct verifier *verifier, struct attempt *attempt);

#include "server/auth/verifier.h"

#include "common/memory.h"

void verifier_init(struct verifier *verifier, uv_loop_t *loop, void (*on_done)(void *owner))
{
    *verifier = (struct verifier){.on_done = on_done};
    list_init(&verifier->held);
    list_init(&verifier->unhashed);
    list_init(&verifier->unhashed_suspects);
    uv_timer_init(loop, &verifier->timer);
}

void verifier_close(struct verifier *verifier)
{
    uv_close((uv_handle_t *)&verifier->timer, NULL);
}

static struct attempt *attempt_of(struct list *link)
{
    return CONTAINER_OF(link, struct attempt, link);
}

static void judge(struct attempt *attempt)
{
    attempt->is_right =
        attempt->user && password_check(&attempt->user->password, buffer_slice(&attempt->password));
}

/* Runs on one of libuv's threads. */
static void on_hash(uv_work_t *work)
{
    judge(CONTAINER_OF(work, struct verifier, work)->hashing);
}

static void on_hashed(uv_work_t *work, int status);

static void hash_next(struct verifier *verifier)
{
    if (verifier->hashing)
        return;
    struct list *link = list_pop(&verifier->unhashed);
    if (!link && !(link = list_pop(&verifier->unhashed_suspects)))
        return;
    verifier->hashing = attempt_of(link);
    CHECK(uv_queue_work(verifier->timer.loop, &verifier->work, on_hash, on_hashed) == 0);
}

static void on_hashed(uv_work_t *work, int status UNUSED)
{
    struct verifier *verifier = CONTAINER_OF(work, struct verifier, work);
    struct attempt *attempt = verifier->hashing;
    verifier->hashing = NULL;
    attempt->is_done = true;
    if (attempt->owner)
        verifier->on_done(attempt->owner);
    else
        verifier_end(verifier, attempt);
    hash_next(verifier);
}

static void judge_or_queue(struct verifier *verifier, struct attempt *attempt, struct list *queue)
{
    if (attempt->user && password_is_slow(&attempt->user->password)) {
        list_append(queue, &attempt->link);
        hash_next(verifier);
    } else {
        judge(attempt);
        attempt->is_done = true;
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct verifier *verifier = CONTAINER_OF(timer, struct verifier, timer);
    uint64_t now_ms = uv_now(timer->loop);
    LIST_FOR_EACH (link, &verifier->held) {
        struct attempt *attempt = attempt_of(link);
        if (attempt->held_until_ms > now_ms) {
            uv_timer_start(timer, on_timer, attempt->held_until_ms - now_ms, 0);
            return;
        }
        list_remove(link);
        judge_or_queue(verifier, attempt, &verifier->unhashed_suspects);
        if (attempt->is_done)
            verifier->on_done(attempt->owner);
    }
}

struct attempt *verifier_start(struct verifier *verifier, void *owner, struct user *user,
                               struct slice password, bool is_suspect)
{
    struct attempt *attempt = NEW(struct attempt);
    attempt->user = user;
    attempt->owner = owner;
    list_init(&attempt->link);
    /* One byte too many is as wrong as a million. */
    password.size = MIN(password.size, PASSWORD_MAX_SIZE + 1);
    buffer_append(&attempt->password, password);

    if (!is_suspect) {
        judge_or_queue(verifier, attempt, &verifier->unhashed);
        return attempt;
    }
    if (list_is_empty(&verifier->held))
        uv_timer_start(&verifier->timer, on_timer, VERIFIER_HOLD_MS, 0);
    attempt->held_until_ms = uv_now(verifier->timer.loop) + VERIFIER_HOLD_MS;
    list_append(&verifier->held, &attempt->link);
    return attempt;
}

void verifier_end(struct verifier *verifier, struct attempt *attempt)
{
    if (!attempt)
        return;
    attempt->owner = NULL;
    if (attempt == verifier->hashing)
        return;
    list_remove(&attempt->link);
    user_unref(attempt->user);
    buffer_fini(&attempt->password);
    free(attempt);
}

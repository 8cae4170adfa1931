#include "server/access/checker.h"

#include "common/memory.h"

void checker_init(struct checker *checker, uv_loop_t *loop, void (*on_done)(void *owner))
{
    *checker = (struct checker){.on_done = on_done};
    list_init(&checker->held);
    list_init(&checker->unhashed);
    list_init(&checker->unhashed_suspects);
    uv_timer_init(loop, &checker->timer);
}

void checker_close(struct checker *checker)
{
    uv_close((uv_handle_t *)&checker->timer, NULL);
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
    judge(CONTAINER_OF(work, struct checker, work)->hashing);
}

static void on_hashed(uv_work_t *work, int status);

static void hash_next(struct checker *checker)
{
    if (checker->hashing)
        return;
    struct list *link = list_pop(&checker->unhashed);
    if (!link && !(link = list_pop(&checker->unhashed_suspects)))
        return;
    checker->hashing = attempt_of(link);
    CHECK(uv_queue_work(checker->timer.loop, &checker->work, on_hash, on_hashed) == 0);
}

static void on_hashed(uv_work_t *work, int status UNUSED)
{
    struct checker *checker = CONTAINER_OF(work, struct checker, work);
    struct attempt *attempt = checker->hashing;
    checker->hashing = NULL;
    attempt->is_done = true;
    if (attempt->owner)
        checker->on_done(attempt->owner);
    else
        checker_end(checker, attempt);
    hash_next(checker);
}

static void judge_or_queue(struct checker *checker, struct attempt *attempt, struct list *queue)
{
    if (attempt->user && password_is_slow(&attempt->user->password)) {
        list_append(queue, &attempt->link);
        hash_next(checker);
    } else {
        judge(attempt);
        attempt->is_done = true;
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct checker *checker = CONTAINER_OF(timer, struct checker, timer);
    uint64_t now_ms = uv_now(timer->loop);
    LIST_FOR_EACH (link, &checker->held) {
        struct attempt *attempt = attempt_of(link);
        if (attempt->held_until_ms > now_ms) {
            uv_timer_start(timer, on_timer, attempt->held_until_ms - now_ms, 0);
            return;
        }
        list_remove(link);
        judge_or_queue(checker, attempt, &checker->unhashed_suspects);
        if (attempt->is_done)
            checker->on_done(attempt->owner);
    }
}

struct attempt *checker_start(struct checker *checker, void *owner, struct user *user,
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
        judge_or_queue(checker, attempt, &checker->unhashed);
        return attempt;
    }
    if (list_is_empty(&checker->held))
        uv_timer_start(&checker->timer, on_timer, CHECKER_HOLD_MS, 0);
    attempt->held_until_ms = uv_now(checker->timer.loop) + CHECKER_HOLD_MS;
    list_append(&checker->held, &attempt->link);
    return attempt;
}

void checker_end(struct checker *checker, struct attempt *attempt)
{
    if (!attempt)
        return;
    attempt->owner = NULL;
    if (attempt == checker->hashing)
        return;
    list_remove(&attempt->link);
    user_unref(attempt->user);
    buffer_fini(&attempt->password);
    free(attempt);
}

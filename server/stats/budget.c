#include "server/stats/budget.h"

/* A request is copied into a batch or a command of the store, and perhaps into a reply. */
#define REQUEST_COPIES 2
#define RESERVATION_STEP (256 * KIB)
#define UPLOAD_TURN_US (40 * MILLISECOND_US)
/* Each turn that ends half way leaves more held. Near the limit, that must not happen just because
 * a busy machine has kept the sender or us waiting. */
#define LAST_UPLOAD_TURNS_US (500 * MILLISECOND_US)

static size_t held(const struct budget *budget)
{
    /* Shared bytes may be added by one worker and taken off by another, which the sum can see in
     * the wrong order. */
    int64_t buffers = (int64_t)stats_total(budget->stats, STAT_CLIENT_MEMORY);
    return (size_t)MAX(buffers, 0) + stats_total(budget->stats, STAT_NAME_MEMORY);
}

size_t budget_used(const struct budget *budget)
{
    return held(budget) + budget->in_flight + budget->on_bus + budget->in_store +
           stats_total(budget->stats, STAT_RESUME_MEMORY);
}

bool budget_is_exceeded(const struct budget *budget)
{
    return held(budget) > budget->limit / 4 * 3 && budget_used(budget) > budget->limit;
}

bool budget_has_room_for_names(const struct budget *budget, size_t size, size_t own_size)
{
    return stats_total(budget->stats, STAT_NAME_MEMORY) + size + own_size <= budget->limit / 4 * 3;
}

bool budget_may_upload(struct budget *budget, size_t size, uint64_t *turn, uint64_t now_us)
{
    if (size < MAX(budget->limit / 128, BUDGET_SMALL_SIZE) || held(budget) <= budget->limit / 2)
        return true;
    /* A turn is short, and goes on only while its client keeps sending. */
    uint64_t until_us = budget->upload_until_us;
    uint64_t length_us =
        held(budget) > budget->limit / 8 * 5 ? LAST_UPLOAD_TURNS_US : UPLOAD_TURN_US;
    if ((now_us < until_us && until_us != *turn) ||
        !atomic_compare_exchange_strong(&budget->upload_until_us, &until_us, now_us + length_us))
        return false;
    *turn = now_us + length_us;
    return true;
}

void budget_end_upload(struct budget *budget, uint64_t *turn)
{
    if (*turn > 0)
        atomic_compare_exchange_strong(&budget->upload_until_us, turn, 0);
    *turn = 0;
}

void budget_add(struct budget *budget, size_t size)
{
    budget->in_flight += size;
}

void budget_release(struct budget *budget, size_t size)
{
    budget->in_flight -= size;
}

static bool add_up_to(struct budget *budget, size_t size, size_t most)
{
    size_t in_flight = budget->in_flight;
    do {
        if (in_flight + size > most)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->in_flight, &in_flight, in_flight + size));
    return true;
}

bool budget_is_admitting(const struct budget *budget)
{
    return budget->in_flight <= budget->limit / 8;
}

size_t budget_admit(struct budget *budget, size_t request_size)
{
    /* No request is too large to run by itself. */
    size_t size = MIN(REQUEST_COPIES * request_size, budget->limit / 8);
    return add_up_to(budget, size, budget->limit / 4) ? size : 0;
}

bool reservation_cover(struct reservation *reservation, size_t reply_size, size_t copies)
{
    struct budget *budget = reservation->budget;
    if (!budget || reply_size < BUDGET_SMALL_SIZE || reply_size * copies <= reservation->size)
        return true;
    size_t more = reply_size * copies - reservation->size + RESERVATION_STEP;
    if (budget_used(budget) + more > budget->limit || !add_up_to(budget, more, budget->limit / 2))
        return false;
    reservation->size += more;
    return true;
}

void reservation_release(struct reservation *reservation)
{
    if (reservation->size > 0)
        budget_release(reservation->budget, reservation->size);
    reservation->size = 0;
}

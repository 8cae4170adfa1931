/* Chooses among the holders' offers for a request. */
#pragma once

#include "server/pubsub/resume/state.h"

struct choice {
    bool is_too_early;                 /* better offers are on their way */
    const struct resume_answer *offer; /* NULL to start afresh */
    enum stat_id success;              /* how it goes for the topics that the offer has */
    enum stat_id failure;              /* why the others start afresh; STAT_COUNT if they are new */
};

/* The request's `furthest` must have been set. */
struct choice offers_choose(const struct resume_session *session,
                            const struct resume_answer *offers, size_t count, uint64_t now_us);

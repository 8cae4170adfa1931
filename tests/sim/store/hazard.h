/* How a simulated disk learns what becomes of each operation that changes it. */
#pragma once

#include <stddef.h>

enum fate {
    FATE_SUCCEEDS,
    FATE_BREAKS_OFF, /* it fails, having done none, some or all of its work */
    FATE_IS_VOID,    /* its process has died, so it does nothing */
};

/* Zeroed, everything succeeds. */
struct hazard {
    void *context;
    enum fate (*decide)(void *context);
};

static inline enum fate hazard_decide(const struct hazard *hazard)
{
    return hazard->decide ? hazard->decide(hazard->context) : FATE_SUCCEEDS;
}

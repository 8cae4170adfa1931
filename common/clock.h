/* The system's clocks. Logic takes the time as an argument; only adapters call these. */
#pragma once

#include <stdint.h>

/* Never goes back, and keeps counting while the machine sleeps, so that ages stay true. */
uint64_t clock_now_us(void);

/* Far cheaper to read, but moves in steps of a few milliseconds, and has a start of its own. */
uint64_t clock_coarse_us(void);

/* Since 1970, for people to read. */
uint64_t clock_wall_us(void);

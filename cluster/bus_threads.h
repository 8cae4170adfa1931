/* Makes NNG's threads cheaper. A frame is half a dozen small tasks there, and waking a thread costs
 * more than any of them. The threads last as long as the process. */
#pragma once

/* Starts them, so call it before anything else of NNG's. They inherit the caller's signal mask. */
void bus_threads_start(void);

/* Keeps all task threads but one asleep in a task. NNG then has no idle thread to wake for each
 * task, and the one that is left runs them in a row. Call it once, while NNG has nothing to do. */
void bus_threads_park_spares(void);

/* Makes NNG's threads cheaper. A frame is half a dozen small tasks there, and waking a thread costs
 * more than any of them. The threads last as long as the process. */
#pragma once

/* On a single CPU each wake-up would preempt the thread that made it, and find its lock held. So
 * there the calling thread, and those it starts, get the scheduling policy that never preempts.
 * Call it before anything of NNG's. */
void bus_threads_share_cpu(void);

/* Keeps all task threads but one asleep in a task. NNG then has no idle thread to wake for each
 * task, and the one that is left runs them in a row. Call it once, while NNG has nothing to do. */
void bus_threads_park_spares(void);

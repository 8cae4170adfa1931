/* A node's life, its clock, its loop and its log. */
#pragma once

#include "tests/sim/world.h"

/* A running process that has no cluster yet. */
struct process *process_new(struct sim *sim, enum node node);
void process_free(struct process *process);

/* Ends it at once. Returns the bytes that its cluster held. */
size_t process_end(struct process *process);

/* Each process's clock has its own start and runs at its own speed. */
uint64_t process_now_us(const struct process *process);

/* Makes the loop take a turn soon, as it does after any event. Returns the process's time. */
uint64_t process_wake(struct process *process);

/* Whose address it is or was; the stranger has all the others. */
enum node process_node_at(const struct address *address);

void process_trace_frame(const struct process *to, const struct process *from, enum link_kind kind,
                         struct slice frame);

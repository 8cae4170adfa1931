/* The kinds of run. Each fills the meter, and calls `on_done` while it is still connected. */
#pragma once

#include "tests/bench/load/meter.h"

typedef void mode_callback(const struct loop *loop, const struct meter *meter);

void publish_run(struct loop *loop, struct meter *meter, mode_callback *on_done);
void commands_run(struct loop *loop, struct meter *meter, mode_callback *on_done);

/* A NATS node confirms a subscription before the other nodes know of it. */
#pragma once

#include "tests/bench/load/loop.h"

/* Returns once every node knows of all subscriptions that have been confirmed. */
void nats_routes_await(struct loop *loop);

/* Shows that every worker's loop turns, by passing one task through them all. */
#pragma once

#include "common/mailbox.h"
#include "server/admin/inquiry.h"

struct node;

struct health {
    struct inquiry inquiry; /* it gets an answer if they do */
    struct node *node;
    struct task task;
    size_t workers_left;
};

void health_init(struct health *health, struct node *node);

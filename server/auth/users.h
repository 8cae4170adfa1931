/* Users by name. A zeroed set is empty. */
#pragma once

#include "server/auth/user.h"

struct users {
    struct user **items; /* in the order of their names */
    size_t count;
};

/* Leaves the set empty and usable. */
void users_fini(struct users *users);

/* Takes over the caller's reference. The name must be new. */
void users_add(struct users *users, struct user *user);

/* Both lend the user, or return NULL. The anonymous one is the default if it has no password. */
struct user *users_find(const struct users *users, struct slice name);
struct user *users_anonymous(const struct users *users);

/* Who a client is, and what it may do. Once it has been filled in a user does not change, and any
 * threads may share it. */
#pragma once

#include "server/auth/password.h"

/* The user of `AUTH password`, and of a client that has not signed in where none has to. */
#define USER_DEFAULT_NAME "default"

enum right {
    RIGHT_NONE,
    RIGHT_PUBLISH,
    RIGHT_SUBSCRIBE,
    RIGHT_QUEUE,
    /* These two are over no names. */
    RIGHT_ADMIN,
    RIGHT_SCRIPT,
    RIGHT_COUNT,
};

struct user {
    bool has_whole[RIGHT_COUNT]; /* whatever the name */
    struct buffer globs[RIGHT_COUNT];
    char *name;
    struct password password;
    atomic_size_t references;
};

/* With no password and no right. The caller holds the one reference. */
struct user *user_new(struct slice name);

/* Both accept NULL. */
struct user *user_ref(struct user *user);
void user_unref(struct user *user);

/* Gives the right over the names that match. "*" gives it whole, even over the empty name. */
void user_grant(struct user *user, enum right right, struct slice glob);

/* Whether it has the right over a channel or a queue. This is also the filter for listings. */
bool user_may(const struct user *user, enum right right, struct slice name);

/* Whether it is sure to have the right over every name that `pattern` matches: the pattern is one
 * of its globs, or one of those is plain text and a star, and the pattern begins with that text. */
bool user_may_match(const struct user *user, enum right right, struct slice pattern);

/* Whether `user` is sure to have as much of the right as `other`. */
bool user_covers(const struct user *user, const struct user *other, enum right right);

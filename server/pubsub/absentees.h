/* The resumable subscribers that have been away for longest, for INFO and the status page. The
 * holder's worker keeps the list up to date, and any thread may read it. */
#pragma once

#include <pthread.h>

#include "common/buffer.h"

#define ABSENTEES_SHOWN 20

struct holder;

struct absentee {
    char user[128 + 1]; /* each has room for the longest */
    char name[KIB + 1];
    size_t subscriptions;
    size_t held_bytes; /* under its topics, some perhaps for others */
    uint64_t since_us;
};

struct absentee_list {
    size_t count;
    struct absentee each[ABSENTEES_SHOWN];
};

struct absentees {
    pthread_mutex_t lock;
    struct absentee_list list;
    size_t wanted; /* entries, when it was last updated */
    uint64_t updated_us;
};

void absentees_init(struct absentees *absentees);
void absentees_fini(struct absentees *absentees);

/* The identity under which holders know a client. */
void absentees_write_identity(struct buffer *out, const char *user, const char *name);

/* Does nothing without a holder, or if the list is fresh enough. */
void absentees_update(struct absentees *absentees, const struct holder *holder, uint64_t now_us);

void absentees_read(struct absentees *absentees, struct absentee_list *list);

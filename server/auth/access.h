/* A node's current users, and its memory of who has been guessing. Safe from any thread. */
#pragma once

#include "common/address.h"
#include "server/auth/users.h"

struct access;

/* Both take references to the users. */
struct access *access_new(const struct users *users);
void access_replace_users(struct access *access, const struct users *users);

void access_free(struct access *access);

/* Both return a reference, or NULL. */
struct user *access_find(struct access *access, struct slice name);
struct user *access_anonymous(struct access *access);

/* Wrong passwords are counted by the user and by the host that they come from, whatever the port.
 * `user` is NULL for any name that is unknown. */
struct guesser {
    struct address address;
    const struct user *user;
};

void access_note_guess(struct access *access, const struct guesser *guesser, uint64_t now_us);

/* Whether it has made more wrong guesses of late than mistakes explain. */
bool access_suspects(struct access *access, const struct guesser *guesser, uint64_t now_us);

/* The rest is for the status page. */

/* False where a client that has not signed in is an admin. */
bool access_needs_credentials(struct access *access);

/* Returns 0 for an admin's name and password, and otherwise -EACCES; or -EAGAIN, without looking,
 * if `from` is suspected of guessing. Never sleeps, but may compute one slow hash. */
int access_check_admin(struct access *access, const struct address *from, struct slice name,
                       struct slice password, uint64_t now_us);

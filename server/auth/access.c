#include "server/auth/access.h"

#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>

#include "common/hash.h"
#include "common/memory.h"

/* Each wrong guess is a debt that time pays off: 250 are free at once, and 50 a second. One that
 * made us compute a slow hash counts tenfold. */
#define GUESS_DEBT_US (20 * MILLISECOND_US)
#define SLOW_GUESS_DEBT_US (10 * GUESS_DEBT_US)
#define FREE_DEBT_US (5 * SECOND_US)
#define MOST_DEBT_US (2 * FREE_DEBT_US)
/* Guessers whose hashes collide share an account, so the table never grows and never forgets. */
#define ACCOUNT_COUNT 4096
#define IPV6_NETWORK_SIZE 8

struct access {
    struct hash_key hash_key;
    pthread_mutex_t lock;
    struct users users;
    uint64_t paid_off_us[ACCOUNT_COUNT];
};

struct access *access_new(const struct users *users)
{
    struct access *access = NEW(struct access);
    hash_key_init(&access->hash_key);
    pthread_mutex_init(&access->lock, NULL);
    access_replace_users(access, users);
    return access;
}

void access_replace_users(struct access *access, const struct users *users)
{
    pthread_mutex_lock(&access->lock);
    users_fini(&access->users);
    for (size_t i = 0; i < users->count; i++)
        users_add(&access->users, user_ref(users->items[i]));
    pthread_mutex_unlock(&access->lock);
}

void access_free(struct access *access)
{
    users_fini(&access->users);
    pthread_mutex_destroy(&access->lock);
    free(access);
}

struct user *access_find(struct access *access, struct slice name)
{
    pthread_mutex_lock(&access->lock);
    struct user *user = user_ref(users_find(&access->users, name));
    pthread_mutex_unlock(&access->lock);
    return user;
}

struct user *access_anonymous(struct access *access)
{
    pthread_mutex_lock(&access->lock);
    struct user *user = user_ref(users_anonymous(&access->users));
    pthread_mutex_unlock(&access->lock);
    return user;
}

/* One machine can use any address of its IPv6 network. */
static uint64_t hash_host(const struct hash_key *key, const struct address *address)
{
    struct sockaddr_storage numeric;
    if (address_to_socket(address, &numeric) < 0 || numeric.ss_family != AF_INET6)
        return hash_bytes(key, slice_of(address->host));
    const char *bytes = (const char *)&((struct sockaddr_in6 *)&numeric)->sin6_addr;
    return hash_bytes(key, (struct slice){bytes, IPV6_NETWORK_SIZE});
}

/* Returns the debt, with `added_us` in it. */
static uint64_t charge(struct access *access, const struct guesser *guesser, uint64_t added_us,
                       uint64_t now_us)
{
    uint64_t hash = hash_host(&access->hash_key, &guesser->address);
    if (guesser->user)
        hash += hash_bytes(&access->hash_key, slice_of(guesser->user->name));
    uint64_t *paid_off_us = &access->paid_off_us[hash % ACCOUNT_COUNT];

    pthread_mutex_lock(&access->lock);
    uint64_t debt_us = MIN(MAX(*paid_off_us, now_us) - now_us + added_us, MOST_DEBT_US);
    *paid_off_us = now_us + debt_us;
    pthread_mutex_unlock(&access->lock);
    return debt_us;
}

void access_note_guess(struct access *access, const struct guesser *guesser, uint64_t now_us)
{
    bool was_slow = guesser->user && password_is_slow(&guesser->user->password);
    charge(access, guesser, was_slow ? SLOW_GUESS_DEBT_US : GUESS_DEBT_US, now_us);
}

bool access_suspects(struct access *access, const struct guesser *guesser, uint64_t now_us)
{
    return charge(access, guesser, 0, now_us) > FREE_DEBT_US;
}

bool access_needs_credentials(struct access *access)
{
    struct user *anonymous = access_anonymous(access);
    bool is_open = anonymous && anonymous->has_whole[RIGHT_ADMIN];
    user_unref(anonymous);
    return !is_open;
}

int access_check_admin(struct access *access, const struct address *from, struct slice name,
                       struct slice password, uint64_t now_us)
{
    struct user *user = access_find(access, name);
    struct guesser guesser = {*from, user};
    int result = -EACCES;
    if (access_suspects(access, &guesser, now_us))
        result = -EAGAIN;
    else if (user && user->has_whole[RIGHT_ADMIN] && password_check(&user->password, password))
        result = 0;
    else
        access_note_guess(access, &guesser, now_us);
    user_unref(user);
    return result;
}

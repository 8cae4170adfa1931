#include "server/auth/password.h"

#include <crypt.h>
#include <errno.h>

#include "common/memory.h"

/* Every strong kind of hash ends in at least 256 bits, written six to a character. */
#define LEAST_HASH_TAIL 43
#define DIGEST_KEY SLICE("fanbus password")

static void learn(struct password *password, struct slice text)
{
    struct crypto_mac *digest = NEW(struct crypto_mac);
    struct crypto_mac *none = NULL;
    *digest = crypto_sign(DIGEST_KEY, text);
    if (!atomic_compare_exchange_strong(&password->digest, &none, digest))
        free(digest);
}

void password_init_plain(struct password *password, struct slice text)
{
    *password = (struct password){0};
    learn(password, text);
}

int password_init_hash(struct password *password, struct slice hash)
{
    *password = (struct password){.hash = slice_to_string(hash)};
    const char *tail = strrchr(password->hash, '$');
    bool is_whole = tail && strlen(tail + 1) >= LEAST_HASH_TAIL;
    return is_whole && crypt_checksalt(password->hash) == CRYPT_SALT_OK ? 0 : -EINVAL;
}

void password_fini(struct password *password)
{
    free(password->hash);
    free(password->digest);
}

bool password_is_set(const struct password *password)
{
    return password->hash || password->digest;
}

bool password_equal(const struct password *a, const struct password *b)
{
    if (a->hash || b->hash)
        return a->hash && b->hash && strcmp(a->hash, b->hash) == 0;
    const struct crypto_mac *one = a->digest;
    const struct crypto_mac *other = b->digest;
    return one && other ? memcmp(one->bytes, other->bytes, CRYPTO_MAC_SIZE) == 0 : one == other;
}

bool password_is_slow(const struct password *password)
{
    return password->hash && !password->digest;
}

/* `recipe` is a hash, or only its kind, cost and salt. */
static int run_crypt(struct slice text, const char *recipe, struct buffer *hash)
{
    if (text.size == 0 || text.size > PASSWORD_MAX_SIZE || memchr(text.data, '\0', text.size))
        return -EINVAL;
    struct crypt_data *work = NEW(struct crypt_data);
    memcpy(work->input, text.data, text.size);
    const char *made = crypt_rn(work->input, recipe, work, sizeof(*work));
    int result = made ? 0 : -EINVAL;
    if (made)
        buffer_append(hash, slice_of(made));
    explicit_bzero(work, sizeof(*work));
    free(work);
    return result;
}

static bool has_digest(struct slice text, const struct crypto_mac *digest)
{
    return crypto_verify(DIGEST_KEY, text, (struct slice){digest->bytes, sizeof(digest->bytes)});
}

static bool has_hash(struct slice text, const char *hash)
{
    struct crypto_mac expected = crypto_sign(DIGEST_KEY, slice_of(hash));
    struct buffer made = {0};
    bool matches = run_crypt(text, hash, &made) == 0 && has_digest(buffer_slice(&made), &expected);
    buffer_fini(&made);
    return matches;
}

bool password_check(struct password *password, struct slice guess)
{
    const struct crypto_mac *digest = password->digest;
    if (digest)
        return has_digest(guess, digest);
    if (!password->hash)
        return true;
    if (!has_hash(guess, password->hash))
        return false;
    learn(password, guess);
    return true;
}

int password_make_hash(struct slice text, struct buffer *hash)
{
    char recipe[CRYPT_GENSALT_OUTPUT_SIZE];
    CHECK(crypt_gensalt_rn("$y$", 0, NULL, 0, recipe, sizeof(recipe)));
    return run_crypt(text, recipe, hash);
}

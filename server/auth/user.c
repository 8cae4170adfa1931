#include "server/auth/user.h"

#include "common/codec.h"
#include "common/glob.h"
#include "common/memory.h"

struct user *user_new(struct slice name)
{
    struct user *user = NEW(struct user);
    user->has_whole[RIGHT_NONE] = true;
    user->name = slice_to_string(name);
    user->references = 1;
    return user;
}

struct user *user_ref(struct user *user)
{
    if (user)
        user->references++;
    return user;
}

void user_unref(struct user *user)
{
    if (!user || --user->references > 0)
        return;
    for (enum right right = 0; right < RIGHT_COUNT; right++)
        buffer_fini(&user->globs[right]);
    password_fini(&user->password);
    free(user->name);
    free(user);
}

void user_grant(struct user *user, enum right right, struct slice glob)
{
    user->has_whole[right] |= slice_equal(glob, SLICE("*"));
    encode_bytes(&user->globs[right], glob);
}

static bool any_glob(const struct user *user, enum right right,
                     bool (*allows)(struct slice glob, struct slice text), struct slice text)
{
    if (user->has_whole[right])
        return true;
    for (struct decoder in = {.rest = buffer_slice(&user->globs[right])}; in.rest.size > 0;)
        if (allows(decode_bytes(&in), text))
            return true;
    return false;
}

bool user_may(const struct user *user, enum right right, struct slice name)
{
    return any_glob(user, right, glob_match, name);
}

static bool includes_pattern(struct slice glob, struct slice pattern)
{
    size_t plain = 0;
    while (plain < glob.size && !strchr("*?[\\", glob.data[plain]))
        plain++;
    if (plain + 1 != glob.size || glob.data[plain] != '*')
        return slice_equal(glob, pattern);
    return pattern.size >= plain && memcmp(pattern.data, glob.data, plain) == 0;
}

bool user_may_match(const struct user *user, enum right right, struct slice pattern)
{
    return any_glob(user, right, includes_pattern, pattern);
}

bool user_covers(const struct user *user, const struct user *other, enum right right)
{
    struct slice globs = buffer_slice(&other->globs[right]);
    if (other->has_whole[right])
        return user->has_whole[right];
    if (slice_equal(globs, buffer_slice(&user->globs[right])))
        return true;
    for (struct decoder in = {.rest = globs}; in.rest.size > 0;)
        if (!user_may_match(user, right, decode_bytes(&in)))
            return false;
    return true;
}

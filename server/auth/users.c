#include "server/auth/users.h"

#include "common/memory.h"

void users_fini(struct users *users)
{
    for (size_t i = 0; i < users->count; i++)
        user_unref(users->items[i]);
    free(users->items);
    *users = (struct users){0};
}

static int compare(const void *key, const void *item)
{
    const struct slice *name = key;
    struct slice other = slice_of((*(struct user *const *)item)->name);
    if (name->size != other.size)
        return name->size < other.size ? -1 : 1;
    return memcmp(name->data, other.data, other.size);
}

void users_add(struct users *users, struct user *user)
{
    struct slice name = slice_of(user->name);
    size_t at = users->count++;
    users->items = memory_resize(users->items, users->count, sizeof(*users->items));
    for (; at > 0 && compare(&name, &users->items[at - 1]) < 0; at--)
        users->items[at] = users->items[at - 1];
    users->items[at] = user;
}

struct user *users_find(const struct users *users, struct slice name)
{
    if (users->count == 0)
        return NULL;
    struct user **found = bsearch(&name, users->items, users->count, sizeof(*found), compare);
    return found ? *found : NULL;
}

struct user *users_anonymous(const struct users *users)
{
    struct user *user = users_find(users, SLICE(USER_DEFAULT_NAME));
    return user && !password_is_set(&user->password) ? user : NULL;
}

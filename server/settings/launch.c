#include "server/settings/launch.h"

#include "common/memory.h"
#include "server/settings/sources.h"

static char **copy_list(char *const *list)
{
    size_t count = 0;
    while (list[count])
        count++;
    char **copy = memory_new_zeroed(count + 1, sizeof(*copy));
    for (size_t i = 0; i < count; i++)
        copy[i] = slice_to_string(slice_of(list[i]));
    return copy;
}

static void free_list(char **list)
{
    for (size_t i = 0; list[i]; i++)
        free(list[i]);
    free(list);
}

void launch_init(struct launch *launch, char **argv, char **environment, size_t memory_share)
{
    *launch = (struct launch){copy_list(argv), copy_list(environment), memory_share};
    source_wipe_secrets(&settings_table, argv, environment);
}

void launch_fini(struct launch *launch)
{
    free_list(launch->argv);
    free_list(launch->environment);
}

int launch_load(const struct launch *launch, struct settings *settings,
                enum settings_action *action, struct buffer *error)
{
    return settings_load(settings, action, launch->argv, launch->environment, launch->memory_share,
                         error);
}

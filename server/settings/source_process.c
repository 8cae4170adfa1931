/* What the process was started with: flags and variables. */
#include "server/settings/sources.h"

#include <errno.h>

#include "server/settings/value.h"

#define FLAG_PREFIX "--"
#define VARIABLE_PREFIX "FANBUS_"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

struct assignment {
    struct slice label; /* the name with its prefix */
    struct slice name;
    const char *value; /* NULL if there is no '=' */
};

static struct assignment split(const char *text, const char *prefix)
{
    size_t size = strcspn(text, "=");
    return (struct assignment){
        .label = {text, size},
        .name = {text + strlen(prefix), size - strlen(prefix)},
        .value = text[size] ? text + size + 1 : NULL,
    };
}

static enum settings_action action_of(const char *argument)
{
    if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)
        return SETTINGS_HELP;
    if (strcmp(argument, "--version") == 0)
        return SETTINGS_VERSION;
    if (strcmp(argument, "--hash-password") == 0)
        return SETTINGS_HASH_PASSWORD;
    if (strcmp(argument, "--recover-store") == 0)
        return SETTINGS_RECOVER_STORE;
    return strcmp(argument, "--check-config") == 0 ? SETTINGS_CHECK : SETTINGS_RUN;
}

static bool is_value(const char *argument)
{
    return argument && !starts_with(argument, FLAG_PREFIX);
}

/* Reads the flag at `*index`, and moves on over the arguments that are its values. */
static int read_flag(struct choices *choices, char *const *argv, size_t *index)
{
    struct assignment flag = split(argv[*index], FLAG_PREFIX);
    struct setting_key key = key_find(choices->table, flag.name);
    if (!key.setting) {
        buffer_append(choices->error, SLICE("unknown flag "));
        key_write_unknown(choices->table, flag.name, choices->error);
        return -EINVAL;
    }

    if (!flag.value && !key.setting->type->placeholder)
        flag.value = "yes";
    else if (!flag.value && is_value(argv[*index + 1]))
        flag.value = argv[++*index];
    if (!flag.value || !flag.value[0]) {
        buffer_append(choices->error, flag.label);
        buffer_append(choices->error, SLICE(": needs a value"));
        return -EINVAL;
    }
    struct offer offer = {key, SOURCE_FLAG, flag.label, slice_of(flag.value)};
    int result = choices_offer(choices, offer);
    while (result == 0 && key.setting->type->is_list && is_value(argv[*index + 1]) &&
           action_of(argv[*index + 1]) == SETTINGS_RUN) {
        offer.text = slice_of(argv[++*index]);
        result = choices_offer(choices, offer);
    }
    return result;
}

/* The argument is not shown, as it may be a secret that has come apart from its flag. */
static int refuse_argument(struct choices *choices, size_t index)
{
    buffer_printf(choices->error,
                  "argument %zu is not a flag: write --NAME VALUE, or --config FILE for a file",
                  index);
    return -EINVAL;
}

int source_read_flags(struct choices *choices, char *const *argv, enum settings_action *action)
{
    *action = SETTINGS_RUN;
    for (size_t i = 1; argv[0] && argv[i]; i++) {
        enum settings_action named = action_of(argv[i]);
        if (named != SETTINGS_RUN) {
            *action = named;
            if (named != SETTINGS_CHECK && named != SETTINGS_RECOVER_STORE)
                return 0;
        } else if (!starts_with(argv[i], FLAG_PREFIX)) {
            return refuse_argument(choices, i);
        } else if (read_flag(choices, argv, &i) < 0) {
            return -EINVAL;
        }
    }
    return 0;
}

static int read_variable(struct choices *choices, const char *text)
{
    struct assignment variable = split(text, VARIABLE_PREFIX);
    struct setting_key key = key_find(choices->table, variable.name);
    /* Unknown names pass because Kubernetes adds some, such as FANBUS_SERVICE_HOST. */
    if (!key.setting || !variable.value)
        return 0;
    return choices_offer(
        choices, (struct offer){key, SOURCE_VARIABLE, variable.label, slice_of(variable.value)});
}

int source_read_variables(struct choices *choices, char *const *environment)
{
    for (; *environment; environment++)
        if (starts_with(*environment, VARIABLE_PREFIX) && read_variable(choices, *environment) < 0)
            return -EINVAL;
    return 0;
}

/* Wipes the value in "PREFIXname=value", or else `next`, if the name is a secret's. */
static void wipe_if_secret(const struct setting_table *table, char *text, const char *prefix,
                           char *next)
{
    if (!starts_with(text, prefix))
        return;
    struct assignment assignment = split(text, prefix);
    struct setting_key key = key_find(table, assignment.name);
    char *value = assignment.value ? text + assignment.label.size + 1 : next;
    if (value && key.setting && key.setting->secret && !key.names_file)
        explicit_bzero(value, strlen(value));
}

void source_wipe_secrets(const struct setting_table *table, char **argv, char **environment)
{
    for (; *argv; argv++)
        wipe_if_secret(table, argv[0], FLAG_PREFIX, argv[1]);
    for (; *environment; environment++)
        wipe_if_secret(table, *environment, VARIABLE_PREFIX, NULL);
}

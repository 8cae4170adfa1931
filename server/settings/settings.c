#include "server/settings/settings.h"

#include <errno.h>
#include <sys/utsname.h>

#include "server/settings/rules.h"
#include "server/settings/sources.h"
#include "server/settings/value.h"

static int offer_host_name(struct choices *choices)
{
    struct utsname system;
    CHECK(uname(&system) == 0);
    struct offer offer = {
        .key = key_find(choices->table, SLICE("node-name")),
        .source = SOURCE_DEFAULT,
        .origin = SLICE("node-name (from the host name)"),
        .text = slice_of(system.nodename[0] ? system.nodename : "localhost"),
    };
    return choices_offer(choices, offer);
}

int settings_load(struct settings *settings, enum settings_action *action, char *const *argv,
                  char *const *environment, size_t memory_share, struct buffer *error)
{
    *settings = (struct settings){0};
    struct choices choices;
    choices_init(&choices, &settings_table, error);

    int result = source_read_flags(&choices, argv, action);
    bool is_wanted = result == 0 && (*action == SETTINGS_RUN || *action == SETTINGS_CHECK ||
                                     *action == SETTINGS_RECOVER_STORE);
    if (is_wanted && (source_read_variables(&choices, environment) < 0 ||
                      source_read_yaml(&choices, &settings->users) < 0 ||
                      offer_host_name(&choices) < 0 || choices_apply(&choices, settings) < 0 ||
                      rules_apply(settings, &choices, memory_share) < 0))
        result = -EINVAL;
    choices_fini(&choices);
    return result;
}

void settings_fini(struct settings *settings)
{
    for (size_t i = 0; i < settings_table.count; i++) {
        const struct setting *setting = &settings_table.rows[i];
        if (setting->type->fini)
            setting->type->fini((char *)settings + setting->offset);
    }
    *settings = (struct settings){0};
}

void settings_visit(const struct settings *settings,
                    void (*visit)(void *context, const char *name, struct slice value),
                    void *context)
{
    struct buffer value = {0};
    for (size_t i = 0; i < settings_table.count; i++) {
        const struct setting *setting = &settings_table.rows[i];
        if (value_is_hidden(setting))
            continue;
        value.size = 0;
        setting->type->write(setting, (const char *)settings + setting->offset, &value);
        visit(context, setting->name, buffer_slice(&value));
    }
    buffer_fini(&value);
}

static void write_setting_help(const struct setting *setting, struct buffer *out)
{
    const char *placeholder = setting->type->placeholder;
    buffer_printf(out, "  --%s%s%s", setting->name, placeholder ? " " : "",
                  placeholder ? placeholder : "[=no]");
    if (setting->secret)
        buffer_printf(out, ", --%s" SECRET_FILE_SUFFIX " FILE", setting->name);
    buffer_printf(out, "\n      %s\n      Takes ", setting->help);
    setting->type->describe(setting, out);
    if (setting->preset)
        buffer_printf(out, "; the default is %s", setting->preset);
    buffer_printf(out, ".%s\n", setting->reloads ? " SIGHUP applies a change." : "");
}

void settings_write_help(struct buffer *out)
{
    buffer_append(
        out, SLICE("Usage: fanbus [--NAME VALUE]...\n"
                   "A clustered pub/sub broker that speaks the Redis protocol.\n"
                   "\n"
                   "  --help, -h       Show this text.\n"
                   "  --version        Show the version.\n"
                   "  --check-config   Check the settings and exit.\n"
                   "  --hash-password  Read a password from standard input and print its hash.\n"
                   "  --recover-store  Make what is in data-dir the cluster's store, and exit.\n"
                   "\n"
                   "Each setting is a flag (--cluster-port 7379), a variable\n"
                   "(FANBUS_CLUSTER_PORT=7379) and a YAML key (cluster-port: 7379).\n"
                   "A flag beats a variable, which beats the file.\n"
                   "\n"));
    for (size_t i = 0; i < settings_table.count; i++)
        write_setting_help(&settings_table.rows[i], out);
}

#include "server/settings/update.h"

#include "common/quote.h"
#include "server/settings/value.h"

static void *field_of(struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
}

static void move_value(const struct setting *setting, char *to, char *from)
{
    if (setting->type->scale) {
        value_copy_number(setting, to, from);
        return;
    }
    /* An exchange, so that the old value is freed with the fresh settings. */
    for (size_t i = 0; i < setting->width; i++) {
        char old = to[i];
        to[i] = from[i];
        from[i] = old;
    }
}

static void add_name(struct buffer *list, const struct setting *setting)
{
    buffer_printf(list, "%s%s", list->size > 0 ? ", " : "", setting->name);
}

static void note_change(const struct setting *setting, struct settings *running,
                        struct settings *fresh, struct settings_changes *changes)
{
    struct buffer before = {0};
    struct buffer after = {0};
    setting->type->write(setting, field_of(running, setting), &before);
    setting->type->write(setting, field_of(fresh, setting), &after);
    bool differs = !slice_equal(buffer_slice(&before), buffer_slice(&after));
    /* One that only follows from another would send the operator looking for it in vain. */
    bool was_given = (running->given | fresh->given) >> (setting - settings_table.rows) & 1;
    bool switches_bus = setting->offset == offsetof(struct settings, cluster_port) &&
                        running->clustered != fresh->clustered;

    if (setting->reloads && differs) {
        add_name(&changes->applied, setting);
        if (!setting->secret)
            buffer_printf(&changes->applied, " to %s", quote(buffer_slice(&after)).text);
    } else if (was_given && (differs || switches_bus)) {
        add_name(&changes->ignored, setting);
    }
    buffer_fini(&before);
    buffer_fini(&after);
}

void settings_update(struct settings *running, struct settings *fresh,
                     struct settings_changes *changes)
{
    for (size_t i = 0; i < settings_table.count; i++) {
        const struct setting *setting = &settings_table.rows[i];
        if (setting->type->write)
            note_change(setting, running, fresh, changes);
        if (setting->reloads)
            move_value(setting, field_of(running, setting), field_of(fresh, setting));
    }
}

#include "server/settings/choices.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "common/memory.h"
#include "common/quote.h"
#include "server/settings/value.h"

struct choice {
    enum source source;
    bool names_file;
    char *origin; /* NULL until something is offered */
    struct buffer text;
    bool offered[SOURCE_COUNT][2]; /* by source and by names_file */
};

static struct choice *choice_of(const struct choices *choices, const struct setting *setting)
{
    return &choices->items[setting - choices->table->rows];
}

static struct choice *choice_named(const struct choices *choices, const char *name)
{
    const struct setting *setting = key_find(choices->table, slice_of(name)).setting;
    CHECK(setting);
    return choice_of(choices, setting);
}

void choices_init(struct choices *choices, const struct setting_table *table, struct buffer *error)
{
    *choices = (struct choices){
        .table = table,
        .items = memory_new_zeroed(table->count, sizeof(struct choice)),
        .error = error,
    };
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].preset)
            buffer_append(&choices->items[i].text, slice_of(table->rows[i].preset));
}

void choices_fini(struct choices *choices)
{
    for (size_t i = 0; i < choices->table->count; i++) {
        free(choices->items[i].origin);
        buffer_fini(&choices->items[i].text);
    }
    free(choices->items);
}

static struct slice trim(struct slice text)
{
    while (text.size > 0 && isspace((unsigned char)text.data[0]))
        slice_take(&text, 1);
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

static bool is_repeat(const struct choice *choice, struct offer offer)
{
    return choice->origin && choice->source == offer.source;
}

static void take_offer(struct choice *choice, struct offer offer)
{
    if (offer.key.setting->type->is_list && is_repeat(choice, offer))
        buffer_append(&choice->text, SLICE(","));
    else
        choice->text.size = 0;
    buffer_append(&choice->text, offer.text);
    free(choice->origin);
    choice->origin = slice_to_string(offer.origin);
    choice->source = offer.source;
    choice->names_file = offer.key.names_file;
}

static int refuse_offer(struct choices *choices, struct offer offer, const char *cause)
{
    buffer_printf(choices->error, "%.*s: %s", (int)offer.origin.size, offer.origin.data, cause);
    return -EINVAL;
}

int choices_offer(struct choices *choices, struct offer offer)
{
    const struct setting *setting = offer.key.setting;
    if (!setting->secret || offer.key.names_file)
        offer.text = trim(offer.text);
    /* Taking it as unset would start a node with no secret. */
    if (offer.text.size == 0 && setting->secret)
        return refuse_offer(choices, offer,
                            offer.source == SOURCE_FILE
                                ? CHOICES_NO_VALUE_IN_YAML
                                : "it is empty; give it a value, or unset it");
    if (offer.text.size == 0)
        return 0;

    struct choice *choice = choice_of(choices, setting);
    if (choice->offered[offer.source][!offer.key.names_file]) {
        buffer_append(choices->error, offer.origin);
        buffer_printf(choices->error, ": give %s or %s" SECRET_FILE_SUFFIX ", not both",
                      setting->name, setting->name);
        return -EINVAL;
    }
    if (is_repeat(choice, offer) && !setting->type->is_list &&
        !slice_equal(offer.text, buffer_slice(&choice->text)))
        return refuse_offer(choices, offer, "already given with another value, and it takes one");
    choice->offered[offer.source][offer.key.names_file] = true;
    if (offer.source >= choice->source)
        take_offer(choice, offer);
    return 0;
}

bool choices_has(const struct choices *choices, const char *name)
{
    return choice_named(choices, name)->source != SOURCE_DEFAULT;
}

struct slice choices_text(const struct choices *choices, const char *name)
{
    return buffer_slice(&choice_named(choices, name)->text);
}

struct buffer *choices_blame(struct choices *choices, const char *name)
{
    const char *origin = choice_named(choices, name)->origin;
    buffer_printf(choices->error, "%s: ", origin ? origin : name);
    return choices->error;
}

int choices_read_path(struct slice path, struct buffer *contents)
{
    if (memchr(path.data, '\0', path.size))
        return -EINVAL;
    char *terminated = slice_to_string(path);
    FILE *file = fopen(terminated, "rbe");
    int result = file ? 0 : -errno;
    free(terminated);
    if (!file)
        return result;

    size_t room = CHOICES_MAX_FILE_SIZE + 1;
    contents->size = fread(buffer_reserve(contents, room), 1, room, file);
    if (ferror(file))
        result = -errno;
    fclose(file);
    return contents->size == room ? -EFBIG : result;
}

int choices_read_file(struct choices *choices, const char *name, struct buffer *contents)
{
    struct slice path = choices_text(choices, name);
    int result = choices_read_path(path, contents);
    if (result == 0)
        return 0;
    struct buffer *error = choices_blame(choices, name);
    buffer_printf(error, "cannot read %s: %s", quote(path).text, strerror(-result));
    if (result == -EFBIG)
        buffer_printf(error, " (the limit is %zuKiB)", CHOICES_MAX_FILE_SIZE / KIB);
    return -EINVAL;
}

static int parse(struct choices *choices, const struct setting *setting, struct slice text,
                 void *field)
{
    struct value_input input = {.text = text};
    if (setting->type->parse(setting, &input, field) == 0)
        return 0;

    struct buffer *error = choices_blame(choices, setting->name);
    buffer_append(error, SLICE("expected "));
    setting->type->describe(setting, error);
    if (!value_is_hidden(setting))
        buffer_printf(error, ", got %s", quote(input.text).text);
    if (input.cause)
        buffer_printf(error, " (%s)", input.cause);
    return -EINVAL;
}

static int parse_file(struct choices *choices, const struct setting *setting, void *field)
{
    struct buffer contents = {0};
    int result = choices_read_file(choices, setting->name, &contents);
    if (result == 0)
        result = parse(choices, setting, buffer_slice(&contents), field);
    buffer_fini(&contents);
    return result;
}

int choices_apply(struct choices *choices, void *target)
{
    int result = 0;
    for (size_t i = 0; i < choices->table->count && result == 0; i++) {
        const struct setting *setting = &choices->table->rows[i];
        const struct choice *choice = &choices->items[i];
        void *field = (char *)target + setting->offset;
        if (choice->names_file)
            result = parse_file(choices, setting, field);
        else if (choice->text.size > 0)
            result = parse(choices, setting, buffer_slice(&choice->text), field);
    }
    return result;
}

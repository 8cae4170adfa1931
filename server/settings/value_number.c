/* The types whose field is an integer. */
#include "server/settings/value.h"

#include <errno.h>

#include "server/settings/quantity.h"

union integer {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
};

static void store(const struct setting *setting, void *field, uint64_t value)
{
    union integer integer = {.u64 = value};
    if (setting->width == sizeof(integer.u8))
        integer.u8 = (uint8_t)value;
    else if (setting->width == sizeof(integer.u16))
        integer.u16 = (uint16_t)value;
    else if (setting->width == sizeof(integer.u32))
        integer.u32 = (uint32_t)value;
    memcpy(field, &integer, setting->width);
}

static uint64_t fetch(const struct setting *setting, const void *field)
{
    union integer integer = {.u64 = 0};
    memcpy(&integer, field, setting->width);
    if (setting->width == sizeof(integer.u8))
        return integer.u8;
    if (setting->width == sizeof(integer.u16))
        return integer.u16;
    return setting->width == sizeof(integer.u32) ? integer.u32 : integer.u64;
}

void value_copy_number(const struct setting *setting, void *to, const void *from)
{
    CHECK(setting->width >= sizeof(uint32_t));
    if (setting->width == sizeof(uint32_t))
        *(_Atomic uint32_t *)to = (uint32_t)fetch(setting, from);
    else
        *(_Atomic uint64_t *)to = fetch(setting, from);
}

static int parse_quantity(const struct setting *setting, struct value_input *input, void *field)
{
    uint64_t value = 0;
    if (quantity_parse(setting->type->scale, input->text, &value, &input->cause) < 0 ||
        !value_is_in_range(setting, value))
        return -EINVAL;
    store(setting, field, value);
    return 0;
}

static void write_plain(const struct setting *setting, const void *field, struct buffer *out)
{
    quantity_write(&scale_plain, fetch(setting, field), out);
}

static void write_with_unit(const struct setting *setting, const void *field, struct buffer *out)
{
    quantity_write(setting->type->scale, fetch(setting, field), out);
}

static void describe_range(const struct setting *setting, struct buffer *out)
{
    buffer_printf(out, "%s from ", setting->type->noun);
    quantity_write(setting->type->scale, setting->least, out);
    buffer_append(out, SLICE(" to "));
    quantity_write(setting->type->scale, setting->most, out);
}

const struct value_type value_count = {
    .placeholder = "NUMBER",
    .noun = "a number",
    .scale = &scale_plain,
    .parse = parse_quantity,
    .write = write_plain,
    .describe = describe_range,
};

const struct value_type value_size = {
    .placeholder = "SIZE",
    .noun = "a size",
    .scale = &scale_bytes,
    .parse = parse_quantity,
    .write = write_plain,
    .describe = describe_range,
};

const struct value_type value_duration = {
    .placeholder = "DURATION",
    .noun = "a duration",
    .scale = &scale_microseconds,
    .parse = parse_quantity,
    .write = write_with_unit,
    .describe = describe_range,
};

static int parse_port(const struct setting *setting, struct value_input *input, void *field)
{
    if (memmem(input->text.data, input->text.size, "tcp://", strlen("tcp://")))
        input->cause = "Kubernetes service links set variables like this: "
                       "put enableServiceLinks: false in the pod's spec";
    return parse_quantity(setting, input, field);
}

const struct value_type value_port = {
    .placeholder = "PORT",
    .noun = "a port",
    .scale = &scale_plain,
    .parse = parse_port,
    .write = write_plain,
    .describe = describe_range,
};

static int parse_or_off(const struct setting *setting, struct value_input *input, void *field)
{
    return slice_is_word(input->text, "off") ? 0 : parse_port(setting, input, field);
}

const struct value_type value_port_or_off = {
    .placeholder = "PORT",
    .noun = "a port",
    .scale = &scale_plain,
    .parse = parse_or_off,
    .write = write_plain,
    .describe = describe_range,
};

static int parse_or_auto(const struct setting *setting, struct value_input *input, void *field)
{
    return slice_is_word(input->text, "auto") ? 0 : parse_quantity(setting, input, field);
}

static void write_or_auto(const struct setting *setting, const void *field, struct buffer *out)
{
    if (fetch(setting, field) == 0)
        buffer_append(out, SLICE("auto"));
    else
        write_plain(setting, field, out);
}

const struct value_type value_count_or_auto = {
    .placeholder = "NUMBER",
    .noun = "auto or a number",
    .scale = &scale_plain,
    .parse = parse_or_auto,
    .write = write_or_auto,
    .describe = describe_range,
};

/* The index of `text` in `words`, or -EINVAL. */
static int find_word(const char *const *words, struct slice text)
{
    for (int i = 0; words[i]; i++)
        if (slice_is_word(text, words[i]))
            return i;
    return -EINVAL;
}

static int parse_word(const struct setting *setting, struct value_input *input, void *field)
{
    int index = find_word(setting->words, input->text);
    if (index < 0)
        return index;
    store(setting, field, (uint64_t)index);
    return 0;
}

static void write_word(const struct setting *setting, const void *field, struct buffer *out)
{
    buffer_append(out, slice_of(setting->words[fetch(setting, field)]));
}

static void describe_words(const struct setting *setting, struct buffer *out)
{
    buffer_append(out, slice_of(setting->words[0]));
    for (const char *const *word = setting->words + 1; *word; word++)
        buffer_printf(out, "%s%s", word[1] ? ", " : " or ", *word);
}

const struct value_type value_word = {
    .placeholder = "WORD",
    .parse = parse_word,
    .write = write_word,
    .describe = describe_words,
};

static int parse_boolean(const struct setting *setting, struct value_input *input, void *field)
{
    static const char *const pairs[] = {"no", "yes", "false", "true", "off", "on", "0", "1", NULL};
    int index = find_word(pairs, input->text);
    if (index < 0)
        return index;
    store(setting, field, index % 2 == 1);
    return 0;
}

static void write_boolean(const struct setting *setting, const void *field, struct buffer *out)
{
    buffer_append(out, slice_of(fetch(setting, field) ? "yes" : "no"));
}

static void describe_boolean(const struct setting *setting UNUSED, struct buffer *out)
{
    buffer_append(out, SLICE("yes or no"));
}

const struct value_type value_boolean = {
    .parse = parse_boolean,
    .write = write_boolean,
    .describe = describe_boolean,
};

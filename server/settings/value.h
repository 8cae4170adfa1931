/* The types that a setting can have: how each is read from text, shown and explained. */
#pragma once

#include "common/buffer.h"
#include "server/settings/table.h"

#define VALUE_UTF8_BOM "\xef\xbb\xbf"

struct value_input {
    struct slice text; /* a type may narrow it to the part that it refuses */
    const char *cause; /* why it was refused, where the type's description does not tell */
};

struct value_type {
    const char *placeholder; /* for --help; NULL if the bare flag means "yes" */
    bool is_list;            /* the text is items between commas */
    const char *noun;        /* for the type's own `describe` */
    const struct scale *scale;

    /* Fills a zeroed field. Returns 0 or -EINVAL. */
    int (*parse)(const struct setting *setting, struct value_input *input, void *field);
    void (*write)(const struct setting *setting, const void *field, struct buffer *out);
    /* Writes what would follow "expected". */
    void (*describe)(const struct setting *setting, struct buffer *out);
    void (*fini)(void *field); /* may be NULL */
};

/* In an unsigned integer or an enum of any width, or a bool. */
extern const struct value_type value_count;
extern const struct value_type value_count_or_auto; /* "auto" is 0 */
extern const struct value_type value_port;
extern const struct value_type value_port_or_off; /* "off" is 0 */
extern const struct value_type value_size;
extern const struct value_type value_duration;
extern const struct value_type value_word;
extern const struct value_type value_boolean;

/* In a char pointer. */
extern const struct value_type value_path;
extern const struct value_type value_name;
extern const struct value_type value_names; /* see names.h */
extern const struct value_type value_secret;
extern const struct value_type value_ip;

/* In a struct address and a struct address_list. */
extern const struct value_type value_address;
extern const struct value_type value_address_list;

/* In a struct bind_list. */
extern const struct value_type value_bind_list;

/* In a struct network_list. */
extern const struct value_type value_network_list;

/* In a struct users. It has no form as text, and only the YAML file can give it. */
extern const struct value_type value_users;

/* Between two atomic fields of a quantity. */
void value_copy_number(const struct setting *setting, void *to, const void *from);

/* Leaves out what an editor adds to a secret's file: a byte-order mark, and one line ending. */
struct slice value_trim_secret(struct slice text);

static inline bool value_is_hidden(const struct setting *setting)
{
    return setting->secret || setting->type == &value_users;
}

static inline bool value_is_in_range(const struct setting *setting, uint64_t value)
{
    return value >= setting->least && value <= setting->most;
}

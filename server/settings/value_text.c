/* The types whose field is a string or holds addresses. */
#include "server/settings/value.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "common/memory.h"
#include "common/names.h"
#include "server/settings/settings.h"

#define USUAL_BUS_PORT 7379
#define TOO_MANY "that is one too many"

static int store_text(const struct setting *setting UNUSED, struct value_input *input, void *field)
{
    if (memchr(input->text.data, '\0', input->text.size)) {
        input->cause = "it holds a NUL byte";
        return -EINVAL;
    }
    *(char **)field = slice_to_string(input->text);
    return 0;
}

static void write_text(const struct setting *setting UNUSED, const void *field, struct buffer *out)
{
    const char *text = *(char *const *)field;
    buffer_append(out, slice_of(text ? text : ""));
}

static void free_text(void *field)
{
    free(*(char **)field);
}

static void describe_noun(const struct setting *setting, struct buffer *out)
{
    buffer_append(out, slice_of(setting->type->noun));
}

static void describe_length(const struct setting *setting, struct buffer *out)
{
    buffer_printf(out, "%" PRIu64 " to %" PRIu64 " ", setting->least, setting->most);
    describe_noun(setting, out);
}

const struct value_type value_path = {
    .placeholder = "FILE",
    .noun = "a path",
    .parse = store_text,
    .write = write_text,
    .describe = describe_noun,
    .fini = free_text,
};

static bool is_name(const struct setting *setting, struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] <= ' ' || text.data[i] > '~')
            return false;
    return value_is_in_range(setting, text.size);
}

static int parse_name(const struct setting *setting, struct value_input *input, void *field)
{
    return is_name(setting, input->text) ? store_text(setting, input, field) : -EINVAL;
}

const struct value_type value_name = {
    .placeholder = "NAME",
    .noun = "printable ASCII characters without spaces",
    .parse = parse_name,
    .write = write_text,
    .describe = describe_length,
    .fini = free_text,
};

static bool drop_last(struct slice *text, char last)
{
    if (text->size == 0 || text->data[text->size - 1] != last)
        return false;
    text->size--;
    return true;
}

static bool drop_prefix(struct slice *text, struct slice prefix)
{
    if (!slice_equal((struct slice){text->data, MIN(text->size, prefix.size)}, prefix))
        return false;
    slice_take(text, prefix.size);
    return true;
}

struct slice value_trim_secret(struct slice text)
{
    drop_prefix(&text, SLICE(VALUE_UTF8_BOM));
    if (drop_last(&text, '\n'))
        drop_last(&text, '\r');
    return text;
}

/* It is trimmed whatever the source, so that nodes agree when one reads a file and another gets
 * that file's bytes in a variable. */
static int parse_secret(const struct setting *setting, struct value_input *input, void *field)
{
    if (drop_prefix(&input->text, SLICE("\xff\xfe")) ||
        drop_prefix(&input->text, SLICE("\xfe\xff"))) {
        input->cause = "it is UTF-16; save it as UTF-8";
        return -EINVAL;
    }
    input->text = value_trim_secret(input->text);
    if (!value_is_in_range(setting, input->text.size)) {
        input->cause = input->text.size == 0 ? "it is empty" : NULL;
        return -EINVAL;
    }
    return store_text(setting, input, field);
}

const struct value_type value_secret = {
    .placeholder = "SECRET",
    .noun = "bytes of text",
    .parse = parse_secret,
    .write = write_text,
    .describe = describe_length,
    .fini = free_text,
};

static int read_ip(struct value_input *input, struct slice text, struct address *address)
{
    struct sockaddr_storage numeric;
    if (address_parse(address, text, 1) < 0 || address_to_socket(address, &numeric) < 0)
        return -EINVAL;
    /* Only a text with a port of its own can do without a default. */
    if (address_parse(&(struct address){0}, text, 0) == 0) {
        input->cause = "the port is a setting of its own";
        return -EINVAL;
    }
    return 0;
}

static int parse_ip(const struct setting *setting UNUSED, struct value_input *input, void *field)
{
    struct slice text = slice_is_word(input->text, "localhost") ? SLICE("127.0.0.1") : input->text;
    struct address address;
    if (read_ip(input, text, &address) < 0)
        return -EINVAL;
    *(char **)field = slice_to_string(slice_of(address.host));
    return 0;
}

const struct value_type value_ip = {
    .placeholder = "IP",
    .noun = "one IPv4 or IPv6 address, or localhost",
    .parse = parse_ip,
    .write = write_text,
    .describe = describe_noun,
    .fini = free_text,
};

/* Leaves the port 0 if the text has none. */
static int parse_address(const struct setting *setting UNUSED, struct value_input *input,
                         void *field)
{
    struct address *address = field;
    bool has_port = address_parse(address, input->text, 0) == 0;
    if (!has_port && address_parse(address, input->text, 1) < 0)
        return -EINVAL;
    if (address_is_wildcard(address)) {
        input->cause = "a wildcard cannot be dialled";
        return -EINVAL;
    }
    if (!has_port)
        address->port = 0;
    for (char *letter = address->host; *letter; letter++)
        *letter = (char)tolower(*letter);
    return 0;
}

static void write_address(const struct setting *setting UNUSED, const void *field,
                          struct buffer *out)
{
    const struct address *address = field;
    if (address->host[0])
        buffer_printf(out, "%s", address_format(address).text);
}

const struct value_type value_address = {
    .placeholder = "HOST[:PORT]",
    .noun = "host or host:port",
    .parse = parse_address,
    .write = write_address,
    .describe = describe_noun,
};

static bool is_separator(char letter)
{
    return letter == ',' || isspace((unsigned char)letter);
}

/* Removes the first item from `list` and returns it. It is empty if there is none. */
static struct slice take_item(struct slice *list)
{
    while (list->size > 0 && is_separator(list->data[0]))
        slice_take(list, 1);
    size_t size = 0;
    while (size < list->size && !is_separator(list->data[size]))
        size++;
    return slice_take(list, size);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int parse_names(const struct setting *setting, struct value_input *input, void *field)
{
    char names[NAMES_MAX_COUNT][NAMES_MAX_NAME_SIZE + 1];
    size_t count = 0;
    struct slice rest = input->text;
    for (struct slice item = take_item(&rest); item.size > 0; item = take_item(&rest)) {
        if (count == NAMES_MAX_COUNT || !is_name(setting, item))
            return -EINVAL;
        *slice_copy(names[count++], item) = '\0';
    }
    qsort(names, count, sizeof(*names), compare_names);
    struct buffer joined = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&joined, "%s%s", i > 0 ? "," : "", names[i]);
        if (i > 0 && strcmp(names[i - 1], names[i]) == 0)
            input->cause = "a name is there twice";
    }
    *(char **)field = slice_to_string(buffer_slice(&joined));
    buffer_fini(&joined);
    return count % 2 == 1 && !input->cause ? 0 : -EINVAL;
}

static void describe_names(const struct setting *setting, struct buffer *out)
{
    buffer_printf(out, "one, three or five names, each of ");
    describe_length(setting, out);
}

const struct value_type value_names = {
    .placeholder = "NAME,...",
    .is_list = true,
    .noun = "printable ASCII characters",
    .parse = parse_names,
    .write = write_text,
    .describe = describe_names,
    .fini = free_text,
};

static int parse_address_list(const struct setting *setting, struct value_input *input, void *field)
{
    struct address_list *list = field;
    struct slice rest = input->text;
    for (struct slice item = take_item(&rest); item.size > 0; item = take_item(&rest)) {
        input->text = item;
        if (list->count == setting->most) {
            input->cause = TOO_MANY;
            return -EINVAL;
        }
        list->items = memory_resize(list->items, list->count + 1, sizeof(*list->items));
        struct address *address = &list->items[list->count++];
        if (parse_address(setting, input, address) < 0)
            return -EINVAL;
        if (address->port == 0)
            address->port = USUAL_BUS_PORT;
    }
    return value_is_in_range(setting, list->count) ? 0 : -EINVAL;
}

static void write_address_list(const struct setting *setting, const void *field, struct buffer *out)
{
    const struct address_list *list = field;
    for (size_t i = 0; i < list->count; i++) {
        if (i > 0)
            buffer_append(out, SLICE(","));
        write_address(setting, &list->items[i], out);
    }
}

static void free_address_list(void *field)
{
    free(((struct address_list *)field)->items);
}

const struct value_type value_address_list = {
    .placeholder = "HOST[:PORT],...",
    .is_list = true,
    .noun = "addresses, each host or host:port",
    .parse = parse_address_list,
    .write = write_address_list,
    .describe = describe_length,
    .fini = free_address_list,
};

static int add_bind_host(struct bind_list *list, struct value_input *input, struct slice text,
                         bool is_optional)
{
    struct address address;
    if (read_ip(input, text, &address) < 0)
        return -EINVAL;
    if (bind_list_add(list, address.host, is_optional) == 0)
        return 0;
    input->cause = TOO_MANY;
    return -EINVAL;
}

/* The '-' and the stars are Redis's. */
static int add_bind_item(struct bind_list *list, struct value_input *input)
{
    struct slice text = input->text;
    bool is_optional = drop_prefix(&text, SLICE("-"));
    if (slice_is_word(text, "localhost"))
        return add_bind_host(list, input, SLICE("127.0.0.1"), is_optional) < 0
                   ? -EINVAL
                   : add_bind_host(list, input, SLICE("::1"), true);
    if (slice_is_word(text, "*"))
        text = SLICE("0.0.0.0");
    else if (slice_is_word(text, "::*"))
        text = SLICE("::");
    return add_bind_host(list, input, text, is_optional);
}

static int parse_bind_list(const struct setting *setting, struct value_input *input, void *field)
{
    struct bind_list *list = field;
    struct slice rest = input->text;
    for (struct slice item = take_item(&rest); item.size > 0; item = take_item(&rest)) {
        input->text = item;
        if (add_bind_item(list, input) < 0)
            return -EINVAL;
    }
    return value_is_in_range(setting, list->count) ? 0 : -EINVAL;
}

/* As Redis shows it. */
static void write_bind_list(const struct setting *setting UNUSED, const void *field,
                            struct buffer *out)
{
    const struct bind_list *list = field;
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(out, "%s%s%s", i > 0 ? " " : "", list->items[i].is_optional ? "-" : "",
                      list->items[i].host);
}

const struct value_type value_bind_list = {
    .placeholder = "IP,...",
    .is_list = true,
    .noun = "IPv4 or IPv6 addresses, or localhost",
    .parse = parse_bind_list,
    .write = write_bind_list,
    .describe = describe_length,
};

static int parse_network_list(const struct setting *setting, struct value_input *input, void *field)
{
    struct network_list *list = field;
    struct slice rest = input->text;
    for (struct slice item = take_item(&rest); item.size > 0; item = take_item(&rest)) {
        input->text = item;
        int result = network_list_add(list, item);
        if (result == -E2BIG)
            input->cause = TOO_MANY;
        else if (result == -EDOM)
            input->cause = "write one address alone, or a network with its first address";
        if (result < 0)
            return -EINVAL;
    }
    return value_is_in_range(setting, list->count) ? 0 : -EINVAL;
}

static void write_network_list(const struct setting *setting UNUSED, const void *field,
                               struct buffer *out)
{
    network_list_write(field, out);
}

const struct value_type value_network_list = {
    .placeholder = "IP[/BITS],...",
    .is_list = true,
    .noun = "IPv4 or IPv6 addresses, or networks such as 10.0.0.0/24",
    .parse = parse_network_list,
    .write = write_network_list,
    .describe = describe_length,
};

static int refuse_users(const struct setting *setting UNUSED, struct value_input *input UNUSED,
                        void *field UNUSED)
{
    return -EINVAL;
}

static void free_users(void *field)
{
    users_fini(field);
}

const struct value_type value_users = {
    .placeholder = "(in the YAML file)",
    .noun = "a mapping in the YAML file",
    .parse = refuse_users,
    .describe = describe_noun,
    .fini = free_users,
};

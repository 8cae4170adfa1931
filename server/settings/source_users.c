/* The users in the settings file. No error shows a value, as any may be a misplaced password. */
#include <errno.h>
#include <stdarg.h>

#include "common/quote.h"
#include "server/settings/value.h"
#include "server/settings/yaml_reader.h"

#define MAX_USERS 1000
#define MAX_NAME_SIZE 128
#define MAX_GLOBS_SIZE (64 * KIB)

struct entry {
    struct reader *reader;
    struct user *user;
    const yaml_node_t *key;
    const yaml_node_t *value;
};

struct field {
    const char *key;
    int (*read)(const struct entry *entry, enum right right);
    enum right right;
};

PRINTF_LIKE(2) static int refuse(const struct entry *entry, const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);

    struct buffer *error = reader_blame(entry->reader, reader_line(entry->key->start_mark));
    buffer_printf(error, "users: %s%s%s", entry->user ? entry->user->name : "",
                  entry->user ? ": " : "", cause);
    return -EINVAL;
}

/* Empty unless the node is a scalar with a value. */
static struct slice scalar_of(const yaml_node_t *node)
{
    return reader_check_scalar(node) || reader_is_null(node) ? SLICE("") : reader_text(node);
}

static int parse_as(const struct setting *setting, struct slice text, void *field)
{
    return setting->type->parse(setting, &(struct value_input){.text = text}, field);
}

static int set_password(const struct entry *entry, struct slice text)
{
    static const struct setting rule = {
        .type = &value_secret, .least = 1, .most = PASSWORD_MAX_SIZE};
    char *password = NULL;
    struct value_input input = {.text = text};
    if (rule.type->parse(&rule, &input, &password) < 0)
        return refuse(entry, "expected a password of 1 to %d bytes of text (%s)", PASSWORD_MAX_SIZE,
                      input.cause ? input.cause : "it is too long");
    password_init_plain(&entry->user->password, slice_of(password));
    rule.type->fini(&password);
    return 0;
}

static int read_password(const struct entry *entry, enum right right UNUSED)
{
    return set_password(entry, scalar_of(entry->value));
}

static int read_password_file(const struct entry *entry, enum right right UNUSED)
{
    struct slice path = scalar_of(entry->value);
    struct buffer contents = {0};
    int result = choices_read_path(path, &contents);
    result = result < 0 ? refuse(entry, "cannot read %s: %s", quote(path).text, strerror(-result))
                        : set_password(entry, buffer_slice(&contents));
    buffer_fini(&contents);
    return result;
}

static int read_password_hash(const struct entry *entry, enum right right UNUSED)
{
    if (password_init_hash(&entry->user->password, scalar_of(entry->value)) == 0)
        return 0;
    return refuse(entry, "expected a whole yescrypt, bcrypt, scrypt or SHA-512 crypt hash; make "
                         "one with: fanbus --hash-password");
}

static int read_glob(const struct entry *entry, enum right right, const yaml_node_t *node)
{
    struct slice glob = scalar_of(node);
    const char *key = reader_text(entry->key).data;
    if (glob.size == 0)
        return refuse(entry, "%s: expected a glob or a list of globs, each in quotes", key);
    if (entry->user->globs[right].size + glob.size > MAX_GLOBS_SIZE)
        return refuse(entry, "%s: the globs pass the limit of %zuKiB", key, MAX_GLOBS_SIZE / KIB);
    user_grant(entry->user, right, glob);
    return 0;
}

static int read_globs(const struct entry *entry, enum right right)
{
    const yaml_node_t *list = entry->value;
    if (list->type != YAML_SEQUENCE_NODE)
        return reader_is_null(list) ? 0 : read_glob(entry, right, list);
    for (const yaml_node_item_t *item = list->data.sequence.items.start;
         item < list->data.sequence.items.top; item++)
        if (read_glob(entry, right, reader_node(entry->reader, *item)) < 0)
            return -EINVAL;
    return 0;
}

static int read_switch(const struct entry *entry, enum right right)
{
    static const struct setting rule = {.type = &value_boolean, .width = sizeof(bool)};
    if (parse_as(&rule, scalar_of(entry->value), &entry->user->has_whole[right]) < 0)
        return refuse(entry, "%s: expected yes or no", right == RIGHT_ADMIN ? "admin" : "scripts");
    return 0;
}

/* Of those with the same right a user has at most one. */
static const struct field fields[] = {
    {"password", read_password, RIGHT_NONE},
    {"password-file", read_password_file, RIGHT_NONE},
    {"password-hash", read_password_hash, RIGHT_NONE},
    {"publish", read_globs, RIGHT_PUBLISH},
    {"subscribe", read_globs, RIGHT_SUBSCRIBE},
    {"queues", read_globs, RIGHT_QUEUE},
    {"admin", read_switch, RIGHT_ADMIN},
    {"scripts", read_switch, RIGHT_SCRIPT},
};

static int check_has_secret(const struct entry *entry, const struct field *field)
{
    const char *instead = reader_check_scalar(entry->value);
    if (instead)
        return refuse(entry, "expected a %s, got %s", field->key, instead);
    if (scalar_of(entry->value).size == 0)
        return refuse(entry, "expected a %s, but " CHOICES_NO_VALUE_IN_YAML, field->key);
    return 0;
}

static int read_field(const struct entry *entry, const struct field *given[RIGHT_COUNT])
{
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        if (!key_is(scalar_of(entry->key), field->key))
            continue;
        if (given[field->right])
            return refuse(entry, "%s: %s is already given", field->key, given[field->right]->key);
        given[field->right] = field;
        if (field->right == RIGHT_NONE && check_has_secret(entry, field) < 0)
            return -EINVAL;
        return field->read(entry, field->right);
    }
    return refuse(entry, "expected password, password-file, password-hash, publish, subscribe, "
                         "queues or admin, then a colon and a space");
}

static struct entry entry_of(struct reader *reader, struct user *user, const yaml_node_pair_t *pair)
{
    return (struct entry){reader, user, reader_node(reader, pair->key),
                          reader_node(reader, pair->value)};
}

static int read_fields(const struct entry *entry)
{
    const struct field *given[RIGHT_COUNT] = {0};
    if (entry->value->type != YAML_MAPPING_NODE)
        return refuse(entry, "expected its password and rights, as \"key: value\" below the name");
    for (const yaml_node_pair_t *pair = entry->value->data.mapping.pairs.start;
         pair < entry->value->data.mapping.pairs.top; pair++) {
        struct entry field = entry_of(entry->reader, entry->user, pair);
        if (read_field(&field, given) < 0)
            return -EINVAL;
    }
    if (!given[RIGHT_NONE] && strcmp(entry->user->name, USER_DEFAULT_NAME) != 0)
        return refuse(entry, "needs password, password-file or password-hash");
    return 0;
}

static int read_user(struct entry entry, struct users *users)
{
    static const struct setting rule = {.type = &value_name, .least = 1, .most = MAX_NAME_SIZE};
    char *name = NULL;
    if (users->count == MAX_USERS)
        return refuse(&entry, "the limit is %d users", MAX_USERS);
    if (parse_as(&rule, scalar_of(entry.key), &name) < 0)
        return refuse(&entry, "expected a name of 1 to %d %s", MAX_NAME_SIZE, value_name.noun);

    entry.user = users_find(users, slice_of(name));
    bool is_new = !entry.user;
    if (is_new)
        users_add(users, entry.user = user_new(slice_of(name)));
    rule.type->fini(&name);
    return is_new ? read_fields(&entry) : refuse(&entry, "already given");
}

int reader_read_users(struct reader *reader, const yaml_node_t *node)
{
    /* A key with no value is refused too, since with no users anyone may do anything. */
    if (node->type != YAML_MAPPING_NODE)
        return refuse(&(struct entry){.reader = reader, .key = node},
                      "expected \"name:\" for each user, with its password and rights below it");
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++)
        if (read_user(entry_of(reader, NULL, pair), reader->users) < 0)
            return -EINVAL;
    return 0;
}

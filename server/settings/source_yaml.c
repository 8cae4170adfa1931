/* The settings file, through libyaml. */
#include "server/settings/sources.h"

#include <errno.h>

#include "common/memory.h"
#include "server/settings/value.h"
#include "server/settings/yaml_reader.h"

#define MAX_DEPTH 16
#define MAX_ANCHORS 100

static size_t line_at(struct slice contents, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < MIN(offset, contents.size); i++)
        line += contents.data[i] == '\n';
    return line;
}

/* Such a file is no YAML, or else one long text. */
static void write_redis_line(struct slice contents, struct buffer *error)
{
    for (size_t line = 1; contents.size > 0; line++) {
        const char *end = memchr(contents.data, '\n', contents.size);
        struct slice text =
            slice_take(&contents, end ? (size_t)(end - contents.data) + 1 : contents.size);
        const char *space = memchr(text.data, ' ', text.size);
        text.size = space ? (size_t)(space - text.data) : 0;
        if (key_is_of_redis(text)) {
            buffer_printf(error, "; line %zu is from a redis.conf: ", line);
            key_write_unknown(&settings_table, text, error);
            return;
        }
    }
}

/* Adds to an error the likely causes that are hard to see, or that libyaml does not name. */
static void write_suspects(struct slice contents, struct buffer *error)
{
    static const struct {
        const char *bytes;
        const char *name;
    } suspects[] = {
        {"\n\t", "is indented with a tab"},
        {"\xc2\xa0", "has a no-break space"},
        {"```", "has a Markdown code fence"},
        {" [::", "has an IPv6 address in brackets, which needs quotes"},
    };
    for (size_t i = 0; i < COUNT_OF(suspects); i++) {
        struct slice bytes = slice_of(suspects[i].bytes);
        const char *found = memmem(contents.data, contents.size, bytes.data, bytes.size);
        if (found)
            buffer_printf(error, "; line %zu %s",
                          line_at(contents, (size_t)(found - contents.data) + 1), suspects[i].name);
    }
    write_redis_line(contents, error);
}

/* libyaml's messages are fixed texts, so they cannot show a secret. */
static int refuse_syntax(const struct reader *reader, const yaml_parser_t *parser)
{
    CHECK(parser->error != YAML_MEMORY_ERROR);
    if (parser->error == YAML_READER_ERROR) {
        buffer_printf(reader_blame(reader, line_at(reader->contents, parser->problem_offset)),
                      "%s; save the file as UTF-8 text", parser->problem);
        return -EINVAL;
    }

    struct buffer *error = reader_blame(reader, reader_line(parser->problem_mark));
    buffer_printf(error, "not valid YAML at column %zu: %s", parser->problem_mark.column + 1,
                  parser->problem);
    if (parser->context)
        buffer_printf(error, " (%s, from line %zu)", parser->context,
                      reader_line(parser->context_mark));
    write_suspects(reader->contents, error);
    return -EINVAL;
}

/* libyaml's time grows with the square of both the depth and the number of anchors, so they are
 * counted before it builds a document. */
static int check_limits(struct reader *reader, yaml_parser_t *parser)
{
    size_t depth = 0;
    size_t anchors = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return refuse_syntax(reader, parser);
        type = event.type;
        size_t line = reader_line(event.start_mark);
        depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
        anchors += (type == YAML_SCALAR_EVENT && event.data.scalar.anchor) ||
                   (type == YAML_SEQUENCE_START_EVENT && event.data.sequence_start.anchor) ||
                   (type == YAML_MAPPING_START_EVENT && event.data.mapping_start.anchor);
        yaml_event_delete(&event);
        if (depth > MAX_DEPTH || anchors > MAX_ANCHORS) {
            buffer_printf(reader_blame(reader, line),
                          "the limits are %d levels of nesting and %d anchors", MAX_DEPTH,
                          MAX_ANCHORS);
            return -EINVAL;
        }
    }
    return 0;
}

/* Appends a scalar. Returns NULL, or what `node` is instead. */
static const char *append_scalar(const yaml_node_t *node, struct buffer *text)
{
    const char *instead = reader_check_scalar(node);
    if (instead)
        return instead;
    if (!reader_is_null(node))
        buffer_append(text, reader_text(node));
    /* Aliases can make a list far longer than its file. */
    return text->size > CHOICES_MAX_FILE_SIZE ? "too much text" : NULL;
}

/* Like append_scalar(), and also turns a list into the text that a flag would have. */
static const char *append_value(struct reader *reader, const struct setting *setting,
                                const yaml_node_t *node, struct buffer *text)
{
    if (node->type != YAML_SEQUENCE_NODE || !setting->type->is_list)
        return append_scalar(node, text);

    const char *instead = NULL;
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         item < node->data.sequence.items.top && !instead; item++) {
        if (text->size > 0)
            buffer_append(text, SLICE(","));
        instead = append_scalar(reader_node(reader, *item), text);
    }
    return instead;
}

static int offer_value(struct reader *reader, struct setting_key key, const yaml_node_t *name,
                       const yaml_node_t *value)
{
    struct buffer origin = {0};
    struct buffer text = {0};
    reader_write_place(reader, reader_line(name->start_mark), &origin);
    buffer_append(&origin, reader_text(name));

    int result = -EINVAL;
    const char *instead = append_value(reader, key.setting, value, &text);
    if (instead) {
        struct buffer *error = reader->choices->error;
        buffer_printf(error, "%.*s: expected ", (int)origin.size, origin.data);
        (key.names_file ? &value_path : key.setting->type)->describe(key.setting, error);
        buffer_printf(error, ", got %s", instead);
    } else {
        struct offer offer = {key, SOURCE_FILE, buffer_slice(&origin), buffer_slice(&text)};
        result = choices_offer(reader->choices, offer);
    }
    buffer_fini(&origin);
    buffer_fini(&text);
    return result;
}

static int refuse_shape(const struct reader *reader, const yaml_node_t *node)
{
    buffer_append(reader_blame(reader, reader_line(node->start_mark)),
                  SLICE("expected \"name: value\", with a space after the colon"));
    write_suspects(reader->contents, reader->choices->error);
    return -EINVAL;
}

static int read_entry(struct reader *reader, const yaml_node_t *name, const yaml_node_t *value)
{
    if (name->type != YAML_SCALAR_NODE)
        return refuse_shape(reader, name);
    const struct setting_table *table = reader->choices->table;
    size_t line = reader_line(name->start_mark);
    struct setting_key key = key_find(table, reader_text(name));
    if (!key.setting) {
        buffer_append(reader_blame(reader, line), SLICE("unknown setting "));
        key_write_unknown(table, reader_text(name), reader->choices->error);
        return -EINVAL;
    }
    if (strcmp(key.setting->name, "config") == 0) {
        buffer_append(reader_blame(reader, line), SLICE("config: one file cannot name another"));
        return -EINVAL;
    }
    size_t *first_line = &reader->first_lines[key.setting - table->rows][key.names_file];
    if (*first_line) {
        buffer_printf(reader_blame(reader, line), "%s: already given on line %zu",
                      reader_text(name).data, *first_line);
        return -EINVAL;
    }
    *first_line = line;
    if (key.setting->type == &value_users)
        return reader_read_users(reader, value);
    return offer_value(reader, key, name, value);
}

static int read_root(struct reader *reader, const yaml_node_t *root)
{
    if (root->type != YAML_MAPPING_NODE)
        return reader_is_null(root) ? 0 : refuse_shape(reader, root);
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++)
        if (read_entry(reader, reader_node(reader, pair->key), reader_node(reader, pair->value)) <
            0)
            return -EINVAL;
    return 0;
}

/* The documents between "---" lines are read as one. */
static int read_documents(struct reader *reader, yaml_parser_t *parser)
{
    int result = 0;
    for (bool more = true; more && result == 0;) {
        if (!yaml_parser_load(parser, &reader->document))
            return refuse_syntax(reader, parser);
        const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
        more = root != NULL;
        if (more)
            result = read_root(reader, root);
        yaml_document_delete(&reader->document);
    }
    return result;
}

static int run_pass(struct reader *reader, int (*pass)(struct reader *, yaml_parser_t *))
{
    yaml_parser_t parser;
    CHECK(yaml_parser_initialize(&parser));
    yaml_parser_set_input_string(&parser, (const unsigned char *)reader->contents.data,
                                 reader->contents.size);
    int result = pass(reader, &parser);
    yaml_parser_delete(&parser);
    return result;
}

static int read_contents(struct choices *choices, struct users *users, struct slice contents)
{
    struct reader reader = {
        .choices = choices,
        .users = users,
        .path = choices_text(choices, "config"),
        .contents = contents,
        .first_lines = memory_new_zeroed(choices->table->count, sizeof(*reader.first_lines)),
    };
    int result = run_pass(&reader, check_limits);
    if (result == 0)
        result = run_pass(&reader, read_documents);
    free(reader.first_lines);
    return result;
}

int source_read_yaml(struct choices *choices, struct users *users)
{
    if (!choices_has(choices, "config"))
        return 0;
    struct buffer contents = {0};
    int result = choices_read_file(choices, "config", &contents);
    if (result == 0)
        result = read_contents(choices, users, buffer_slice(&contents));
    buffer_fini(&contents);
    return result;
}

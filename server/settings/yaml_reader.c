#include "server/settings/yaml_reader.h"

#include "common/quote.h"

void reader_write_place(const struct reader *reader, size_t line, struct buffer *out)
{
    buffer_printf(out, "%s line %zu: ", quote(reader->path).text, line);
}

struct buffer *reader_blame(const struct reader *reader, size_t line)
{
    reader_write_place(reader, line, reader->choices->error);
    return reader->choices->error;
}

bool reader_is_null(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    struct slice text = reader_text(node);
    return text.size == 0 || slice_is_word(text, "~") || slice_is_word(text, "null");
}

/* Any other tag, such as !env or !!binary, asks for a meaning that we would silently miss. */
static bool has_plain_tag(const yaml_node_t *node)
{
    static const char *const tags[] = {YAML_STR_TAG, YAML_INT_TAG, YAML_BOOL_TAG, YAML_NULL_TAG};
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (strcmp((const char *)node->tag, tags[i]) == 0)
            return true;
    return false;
}

const char *reader_check_scalar(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return node->type == YAML_MAPPING_NODE ? "a mapping" : "a list";
    return has_plain_tag(node) ? NULL : "a YAML tag (quote text that starts with !)";
}

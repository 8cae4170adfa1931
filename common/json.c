#include "common/json.h"

#include "common/quote.h"

json_t *json_of_text(struct slice bytes)
{
    json_t *text = json_stringn(bytes.data, bytes.size);
    return text ? text : json_string(quote(bytes).text);
}

void json_set_number(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, json_integer((json_int_t)value));
}

uint64_t json_get_number(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static int append(const char *text, size_t size, void *out)
{
    buffer_append(out, (struct slice){text, size});
    return 0;
}

void json_finish(json_t *value, struct buffer *out)
{
    CHECK(json_dump_callback(value, append, out, JSON_COMPACT) == 0);
    buffer_append(out, SLICE("\n"));
    json_decref(value);
}

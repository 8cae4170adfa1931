#include "common/json.h"

#include "common/quote.h"

#define REAL_DIGITS 6

json_t *json_of_text(struct slice bytes)
{
    json_t *text = json_stringn(bytes.data, bytes.size);
    if (text)
        return text;
    struct buffer quoted = {0};
    quote_whole(bytes, &quoted);
    text = json_stringn(quoted.data, quoted.size);
    buffer_fini(&quoted);
    return text;
}

void json_set_number(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, json_integer((json_int_t)value));
}

uint64_t json_get_number(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

double json_get_real(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

struct slice json_get_text(const json_t *object, const char *key)
{
    const json_t *text = json_object_get(object, key);
    return json_is_string(text) ? (struct slice){json_string_value(text), json_string_length(text)}
                                : SLICE("");
}

json_t *json_highest(json_t *array, const char *key, size_t count)
{
    json_t *highest = json_array();
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_t *item = json_array_get(array, i);
        double score = json_get_real(item, key);
        size_t place = json_array_size(highest);
        while (place > 0 && json_get_real(json_array_get(highest, place - 1), key) < score)
            place--;
        json_array_insert(highest, place, item);
        json_array_remove(highest, count);
    }
    json_decref(array);
    return highest;
}

static int append(const char *text, size_t size, void *out)
{
    buffer_append(out, (struct slice){text, size});
    return 0;
}

void json_finish(json_t *value, struct buffer *out)
{
    CHECK(json_dump_callback(value, append, out, JSON_COMPACT | JSON_REAL_PRECISION(REAL_DIGITS)) ==
          0);
    buffer_append(out, SLICE("\n"));
    json_decref(value);
}

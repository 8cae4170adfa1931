#include "common/json.h"

#include "common/quote.h"

json_t *json_of_text(struct slice bytes)
{
    json_t *text = json_stringn(bytes.data, bytes.size);
    return text ? text : json_string(quote(bytes).text);
}

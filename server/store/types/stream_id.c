#include "server/store/types/stream_id.h"

#include "server/store/keys/record_key.h"

bool stream_id_increment(struct stream_id *id)
{
    if (stream_id_equal(*id, STREAM_ID_MAX))
        return false;
    id->ms += ++id->sequence == 0;
    return true;
}

bool stream_id_decrement(struct stream_id *id)
{
    if (stream_id_equal(*id, STREAM_ID_MIN))
        return false;
    id->ms -= id->sequence-- == 0;
    return true;
}

struct slice stream_id_encode(struct stream_id id, struct stream_id_key *key)
{
    uint64_t words[] = {htobe64(id.ms), htobe64(id.sequence)};
    memcpy(key->bytes, words, sizeof(words));
    return (struct slice){key->bytes, sizeof(key->bytes)};
}

struct stream_id stream_id_decode(struct decoder *in)
{
    uint64_t words[2] = {0};
    slice_copy((char *)words, decode_raw(in, sizeof(words)));
    return (struct stream_id){be64toh(words[0]), be64toh(words[1])};
}

/* Returns the start of the digits. */
static char *put_before(char *end, uint64_t number)
{
    do
        *--end = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    return end;
}

struct slice stream_id_format(struct stream_id id, struct stream_id_text *text)
{
    char *end = text->bytes + sizeof(text->bytes);
    char *start = put_before(end, id.sequence);
    *--start = '-';
    start = put_before(start, id.ms);
    return (struct slice){start, (size_t)(end - start)};
}

bool stream_id_parse(struct slice text, uint64_t sequence, struct stream_id *id)
{
    const char *dash = memchr(text.data, '-', text.size);
    struct slice ms = slice_take(&text, dash ? (size_t)(dash - text.data) : text.size);
    id->sequence = sequence;
    if (dash)
        slice_take(&text, 1);
    return slice_to_unsigned(ms, &id->ms) == 0 &&
           (!dash || slice_to_unsigned(text, &id->sequence) == 0);
}

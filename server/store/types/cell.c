#include "server/store/types/cell.h"

#include "common/codec.h"
#include "server/store/keys/pages.h"

#define HAS_LONG_KEY 0x4000
#define HAS_LONG_VALUE 0x8000
#define MAX_SHORT_KEY_SIZE ((size_t)256)
#define REFERENCE_SIZE (sizeof(uint64_t) + sizeof(uint32_t))
#define MAX_SHORT_VALUE_SIZE \
    (NODE_MAX_CELL_SIZE - sizeof(uint16_t) - MAX_SHORT_KEY_SIZE - REFERENCE_SIZE)

struct part {
    struct slice bytes;
    bool is_long;
};

struct reference {
    struct record_key id;
    size_t size;
};

static inline void take_apart(struct slice cell, struct part *key, struct part *value)
{
    struct decoder in = {.rest = cell};
    size_t head = decode_integer(&in, sizeof(uint16_t));
    *key = (struct part){decode_raw(&in, head % HAS_LONG_KEY), head & HAS_LONG_KEY};
    *value = (struct part){in.rest, head & HAS_LONG_VALUE};
}

static struct reference reference_of(struct part part)
{
    struct decoder in = {.rest = part.bytes};
    decode_raw(&in, part.bytes.size - REFERENCE_SIZE);
    struct record_key id = record_key_of('e', decode_u64(&in), 0);
    return (struct reference){id, decode_u32(&in)};
}

static char *put_reference(struct keyspace *keyspace, char *at, struct slice bytes)
{
    struct record_key id = keyspace_new_id(keyspace);
    pages_write(keyspace->records, id, 0, bytes);
    at = put_integer(at, record_key_owner(&id), sizeof(uint64_t));
    return put_integer(at, bytes.size, sizeof(uint32_t));
}

struct slice cell_create(struct keyspace *keyspace, struct slice key, struct slice value,
                         struct cell_buffer *out)
{
    bool is_key_long = key.size > MAX_SHORT_KEY_SIZE;
    bool is_value_long = value.size > MAX_SHORT_VALUE_SIZE;
    size_t head = is_key_long ? MAX_SHORT_KEY_SIZE + REFERENCE_SIZE + HAS_LONG_KEY : key.size;
    char *at =
        put_integer(out->bytes, head + (is_value_long ? HAS_LONG_VALUE : 0), sizeof(uint16_t));
    at = slice_copy(at, (struct slice){key.data, MIN(key.size, MAX_SHORT_KEY_SIZE)});
    if (is_key_long)
        at = put_reference(keyspace, at, key);
    at = is_value_long ? put_reference(keyspace, at, value) : slice_copy(at, value);
    return (struct slice){out->bytes, (size_t)(at - out->bytes)};
}

/* The pages are no different from a string's. */
static void destroy_part(struct keyspace *keyspace, struct part part)
{
    if (part.is_long)
        garbage_add(keyspace, (struct garbage){TYPE_STRING, .key = reference_of(part).id});
}

void cell_destroy(struct keyspace *keyspace, struct slice cell)
{
    struct part key, value;
    take_apart(cell, &key, &value);
    destroy_part(keyspace, key);
    destroy_part(keyspace, value);
}

int cell_compare(struct keyspace *keyspace, struct slice cell, struct slice key)
{
    struct part own, value;
    take_apart(cell, &own, &value);
    if (!own.is_long)
        return slice_compare(own.bytes, key);
    int order =
        memcmp(own.bytes.data, key.data, MIN(MIN(own.bytes.size, MAX_SHORT_KEY_SIZE), key.size));
    if (order != 0 || key.size <= MAX_SHORT_KEY_SIZE)
        return order != 0 ? order : 1;
    struct reference whole = reference_of(own);
    return pages_compare(keyspace->records, whole.id, whole.size, key);
}

static struct slice read_part(struct keyspace *keyspace, struct part part, struct buffer *scratch)
{
    if (!part.is_long)
        return part.bytes;
    struct reference whole = reference_of(part);
    scratch->size = 0;
    pages_read(keyspace->records, whole.id, 0, whole.size, scratch);
    return buffer_slice(scratch);
}

struct slice cell_key(struct keyspace *keyspace, struct slice cell, struct buffer *scratch)
{
    struct part key, value;
    take_apart(cell, &key, &value);
    return read_part(keyspace, key, scratch);
}

struct slice cell_value(struct keyspace *keyspace, struct slice cell, struct buffer *scratch)
{
    struct part key, value;
    take_apart(cell, &key, &value);
    return read_part(keyspace, value, scratch);
}

bool cell_holds(struct slice cell, struct slice value)
{
    struct part key, own;
    take_apart(cell, &key, &own);
    return !own.is_long && slice_equal(own.bytes, value);
}

size_t cell_full_size(struct slice cell)
{
    struct part key, value;
    take_apart(cell, &key, &value);
    return cell.size + (key.is_long ? reference_of(key).size : 0) +
           (value.is_long ? reference_of(value).size : 0);
}

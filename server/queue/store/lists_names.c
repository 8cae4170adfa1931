#include "server/queue/store/lists_names.h"

#include <errno.h>

#include "common/crypto.h"
#include "server/queue/store/lists_item.h"

#define DIGEST_OFFSET 2
#define DIGEST_SIZE 6
#define TWIN_OFFSET (DIGEST_OFFSET + DIGEST_SIZE)
#define TWIN_SIZE 4

_Static_assert(sizeof(uint64_t) + ITEM_MAX_SIZE <= STORE_MAX_VALUE_SIZE, "a header fits a record");

static uint64_t digest_of(struct slice name)
{
    struct crypto_digest digest = crypto_sha256(name);
    return big_endian_read(digest.bytes, DIGEST_SIZE);
}

static struct lists_key first_key(unsigned database, uint64_t digest)
{
    struct lists_key key = {.prefix = {'l', (char)database}};
    big_endian_write(key.prefix + DIGEST_OFFSET, DIGEST_SIZE, digest);
    return key;
}

/* The key after all the records of the list at `key`. */
static struct lists_key past(struct lists_key key)
{
    return lists_key_at(key, UINT64_MAX);
}

/* Moves `key` on to the next header that shares `prefix_size` bytes with it, and reads that. */
static bool next_header(struct store *store, struct lists_key *key, size_t prefix_size,
                        uint64_t *length, struct slice *name_item)
{
    struct decoder in = {0};
    if (!lists_key_seek(store, key, prefix_size, STORE_FORWARD, NULL) ||
        !store_get(store, lists_key_slice(key), &in.rest))
        return false;
    *length = decode_u64(&in);
    *name_item = in.rest;
    if (lists_key_number(key) == 0 && item_is_at(in.rest))
        return true;
    store_fail(store, -EBADMSG);
    return false;
}

void names_find(struct store *store, struct list_name name, struct list_header *header)
{
    *header = (struct list_header){.key = first_key(name.database, digest_of(name.bytes))};
    uint64_t length;
    struct slice item;
    for (struct lists_key key = header->key; next_header(store, &key, TWIN_OFFSET, &length, &item);
         key = past(key)) {
        if (item_equals(store, item, name.bytes)) {
            header->key = key;
            header->length = length;
            buffer_append(&header->name, item);
            return;
        }
    }
}

void names_add(struct store *store, struct list_name name, struct list_header *header)
{
    struct slice taken;
    uint32_t twin = 0;
    do
        big_endian_write(header->key.prefix + TWIN_OFFSET, TWIN_SIZE, twin++);
    while (store_get(store, lists_key_slice(&header->key), &taken));
    item_create(store, name.bytes, &header->name);
    /* Written at once, so that a twin that is added next finds this place taken. */
    names_save(store, &(struct list_header){header->key, 1, header->name});
}

void names_save(struct store *store, struct list_header *header)
{
    if (header->name.size == 0)
        return;
    if (header->length == 0) {
        item_destroy(store, buffer_slice(&header->name));
        store_delete(store, lists_key_slice(&header->key));
        header->name.size = 0;
        return;
    }
    struct buffer value = {0};
    encode_u64(&value, header->length);
    buffer_append(&value, buffer_slice(&header->name));
    store_put(store, lists_key_slice(&header->key), buffer_slice(&value));
    buffer_fini(&value);
}

uint64_t names_scan(struct store *store, unsigned database, uint64_t cursor, size_t count,
                    lists_visitor *visit, void *context)
{
    if (cursor >> 8 * DIGEST_SIZE != 0)
        return 0;
    struct buffer scratch = {0};
    uint64_t length, next_cursor = 0;
    struct slice item;
    size_t visited = 0;
    for (struct lists_key key = first_key(database, cursor);
         next_header(store, &key, DIGEST_OFFSET, &length, &item); key = past(key)) {
        /* The cursor is a digest, so it cannot stop between twins. */
        uint64_t digest = big_endian_read(key.prefix + DIGEST_OFFSET, DIGEST_SIZE);
        if (visited++ >= MAX(count, 1) && digest != cursor) {
            next_cursor = digest;
            break;
        }
        cursor = digest;
        visit(context, item_read(store, item, &scratch));
    }
    buffer_fini(&scratch);
    return next_cursor;
}

/* Finds a list's records by its name.
 *
 *     prefix         'l', u8 database, the first 6 bytes of the name's SHA-256, u32 twin
 *     header  key    the prefix, u64 zero
 *             value  u64 length (never 0), the name as an item (lists_item.h)
 *
 * The twin, from 0, tells apart names with the same digest. The digest is cryptographic so that
 * nobody can make many twins, and short so that a scan's cursor is exact in JavaScript's numbers.
 */
#pragma once

#include "server/queue/store/lists.h"
#include "server/queue/store/lists_key.h"

struct list_header {
    struct lists_key key;
    uint64_t length;    /* 0 if there is no such list */
    struct buffer name; /* as an item; empty until the list has a place in the store */
};

/* The caller releases header->name. */
void names_find(struct store *store, struct list_name name, struct list_header *header);

/* Gives a list that was not found its place in the store. */
void names_add(struct store *store, struct list_name name, struct list_header *header);

/* Writes the header, or at length 0 gives up the list's place. */
void names_save(struct store *store, struct list_header *header);

/* As lists_scan(). */
uint64_t names_scan(struct store *store, unsigned database, uint64_t cursor, size_t count,
                    lists_visitor *visit, void *context);

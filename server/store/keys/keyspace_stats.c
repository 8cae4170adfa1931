#include "server/store/keys/keyspace_stats.h"

#define KEYS_PER_STEP 500

static void add_key(void *context, struct key_name name, const struct key_record *record)
{
    struct keyspace_pass *pass = context;
    struct top_k *longest = &pass->longest;
    pass->found.lists++;
    pass->found.jobs += record->length;
    if (!top_k_admits(longest, record->length))
        return;

    /* On a full top k it takes the memory of the one that it pushes off. */
    struct queue_depth *depth =
        longest->count < TOP_K ? &pass->depths[longest->count] : longest->entries[TOP_K - 1].item;
    top_k_add(longest, record->length, depth);
    depth->database = (uint8_t)name.database;
    depth->name_size = MIN(name.bytes.size, sizeof(depth->name));
    memcpy(depth->name, name.bytes.data, depth->name_size);
    depth->length = record->length;
}

bool keyspace_pass_step(struct keyspace_pass *pass, struct keyspace *keyspace)
{
    uint64_t enough = pass->found.lists + KEYS_PER_STEP;
    while (pass->database < KEY_DATABASE_COUNT && pass->found.lists < enough) {
        pass->cursor =
            keyspace_scan(keyspace, pass->database, pass->cursor, KEYS_PER_STEP, add_key, pass);
        pass->database += pass->cursor == 0;
    }
    pass->found.count = pass->longest.count;
    for (size_t i = 0; i < pass->longest.count; i++)
        pass->found.longest[i] = *(struct queue_depth *)pass->longest.entries[i].item;
    return pass->database == KEY_DATABASE_COUNT;
}

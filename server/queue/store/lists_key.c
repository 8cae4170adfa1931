#include "server/queue/store/lists_key.h"

#include <errno.h>

bool lists_key_seek(struct store *store, struct lists_key *key, size_t prefix_size,
                    enum store_direction direction, struct slice *value)
{
    struct store_record record;
    if (!store_seek(store, lists_key_slice(key), prefix_size, direction, &record))
        return false;
    if (record.key.size != sizeof(*key)) {
        store_fail(store, -EBADMSG);
        return false;
    }
    memcpy(key, record.key.data, sizeof(*key));
    if (value)
        *value = record.value;
    return true;
}

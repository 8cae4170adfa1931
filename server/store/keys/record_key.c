#include "server/store/keys/record_key.h"

#include <errno.h>

bool record_key_seek(struct records *records, struct record_key *key, size_t prefix_size,
                     enum seek_direction direction, struct slice *value)
{
    struct found_record record;
    if (!records_seek(records, record_key_slice(key), prefix_size, direction, &record))
        return false;
    if (record.key.size != sizeof(*key)) {
        records_fail(records, -EBADMSG);
        return false;
    }
    memcpy(key, record.key.data, sizeof(*key));
    if (value)
        *value = record.value;
    return true;
}

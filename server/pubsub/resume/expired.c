#include "server/pubsub/resume/expired.h"

#include "common/map.h"
#include "common/memory.h"

#define TAG_COUNT (64 * KIB)

void expired_fini(struct expired *expired)
{
    free(expired->tags);
}

static size_t index_of(uint64_t hash)
{
    return (hash >> 32) % TAG_COUNT;
}

void expired_add(struct expired *expired, uint64_t hash)
{
    if (!expired->tags)
        expired->tags = memory_new_zeroed(TAG_COUNT, sizeof(*expired->tags));
    expired->tags[index_of(hash)] = map_tag(hash);
}

bool expired_has(const struct expired *expired, uint64_t hash)
{
    return expired->tags && expired->tags[index_of(hash)] == map_tag(hash);
}

void expired_remove(struct expired *expired, uint64_t hash)
{
    if (expired_has(expired, hash))
        expired->tags[index_of(hash)] = 0;
}

#include "server/store/lists/list.h"
#include "server/store/types/dict.h"
#include "server/store/types/stream.h"
#include "server/store/types/string.h"
#include "server/store/types/zset.h"

const struct key_methods *key_methods_of(enum key_type type)
{
    static const struct key_methods none = {.name = "none"};
    static const struct key_methods *const by_type[TYPE_COUNT] = {[TYPE_NONE] = &none,
                                                                  [TYPE_LIST] = &list_methods,
                                                                  [TYPE_STRING] = &string_methods,
                                                                  [TYPE_HASH] = &hash_methods,
                                                                  [TYPE_SET] = &set_methods,
                                                                  [TYPE_ZSET] = &zset_methods,
                                                                  [TYPE_STREAM] = &stream_methods};
    return by_type[type];
}

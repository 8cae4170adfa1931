#include "server/commands/store/script_cache.h"

#include "server/store/types/tree.h"

static const uint64_t max_counts[] = {[SCRIPT_LOADED] = 10000, [SCRIPT_EVALUATED] = 500};

static struct tree tree_for(struct keyspace *keyspace, enum script_origin origin)
{
    return (struct tree){keyspace, record_key_of('s', 0, origin)};
}

/* The nodes are no different from a hash's. */
static void remove_span(struct tree tree, struct span span)
{
    tree_remove_span(tree, span, &(struct disposal){.type = TYPE_HASH});
}

bool script_cache_get(struct keyspace *keyspace, const struct script_digest *digest,
                      struct slice *source)
{
    return tree_get(tree_for(keyspace, SCRIPT_LOADED), slice_of(digest->text), source) ||
           tree_get(tree_for(keyspace, SCRIPT_EVALUATED), slice_of(digest->text), source);
}

void script_cache_add(struct keyspace *keyspace, enum script_origin origin,
                      const struct script_digest *digest, struct slice source)
{
    struct tree tree = tree_for(keyspace, origin);
    if (tree_get(tree, slice_of(digest->text), NULL))
        return;
    if (tree_count(tree) >= max_counts[origin])
        remove_span(tree, (struct span){keyspace_random(keyspace, max_counts[origin]), 1, false});
    tree_put(tree, slice_of(digest->text), source);
}

void script_cache_flush(struct keyspace *keyspace)
{
    remove_span(tree_for(keyspace, SCRIPT_LOADED), SPAN_ALL);
    remove_span(tree_for(keyspace, SCRIPT_EVALUATED), SPAN_ALL);
}

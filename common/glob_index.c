#include "common/glob_index.h"

#include "common/glob.h"
#include "common/glob_tree.h"
#include "common/memory.h"

/* Each star costs a node, so this bounds the memory that one pattern can take. */
#define MAX_INDEXED_STARS 16
/* What trying a node costs besides its label, in the steps of glob_match_counting(). */
#define NODE_WORK 4

struct entry {
    struct list link; /* in node->entries */
    struct glob_node *node;
    struct slice pattern;
    void *value;
};

/* A node whose children have yet to be tried against `rest`. */
struct step {
    const struct glob_node *node;
    struct slice rest;
};

struct search {
    uint64_t number;
    struct slice text;
    size_t work;
    size_t max_work;
    struct buffer steps;  /* a stack of struct step */
    struct buffer values; /* of void * */
};

struct glob_index {
    const struct hash_key *key;
    struct map entries; /* by pattern */
    struct glob_node root;
    struct search search;
};

struct glob_index *glob_index_new(const struct hash_key *key)
{
    struct glob_index *index = NEW(struct glob_index);
    index->key = key;
    glob_tree_init(&index->root);
    return index;
}

size_t glob_index_cost(struct slice pattern)
{
    /* A node for each star, one for the end, and one for the fork that leads to it. */
    size_t nodes = 2;
    for (size_t i = 0; i < pattern.size && nodes < 2 + MAX_INDEXED_STARS; i++)
        nodes += pattern.data[i] == '*';
    return sizeof(struct entry) + pattern.size +
           nodes * (sizeof(struct glob_node) + 4 * sizeof(struct map_slot));
}

static void entry_free(struct entry *entry)
{
    list_remove(&entry->link);
    glob_tree_prune(entry->node);
    free(entry);
}

static void search_fini(struct search *search)
{
    buffer_fini(&search->steps);
    buffer_fini(&search->values);
}

void glob_index_free(struct glob_index *index)
{
    if (!index)
        return;
    struct map *entries = &index->entries;
    for (struct map_slot *slot = map_walk(entries, NULL); slot; slot = map_walk(entries, slot))
        entry_free(slot->value.pointer);
    map_fini(entries);
    search_fini(&index->search);
    free(index);
}

void glob_index_add(struct glob_index *index, struct slice pattern, void *value)
{
    struct buffer outline = {0};
    glob_outline(&outline, pattern, MAX_INDEXED_STARS);
    struct glob_node *node = glob_tree_reach(&index->root, buffer_slice(&outline));
    buffer_fini(&outline);

    struct entry *entry = memory_new(sizeof(*entry));
    *entry = (struct entry){.node = node, .pattern = pattern, .value = value};
    list_append(&node->entries, &entry->link);
    map_add(&index->entries, hash_bytes(index->key, pattern), (union map_value){.pointer = entry});
}

static bool entry_is(const struct entry *entry, struct slice pattern, const void *value)
{
    return entry->value == value && slice_equal(entry->pattern, pattern);
}

void glob_index_remove(struct glob_index *index, struct slice pattern, void *value)
{
    struct map_slot *slot = map_first(&index->entries, hash_bytes(index->key, pattern));
    while (slot && !entry_is(slot->value.pointer, pattern, value))
        slot = map_next(&index->entries, slot);
    CHECK(slot != NULL);
    entry_free(slot->value.pointer);
    map_remove(&index->entries, slot);

    /* Its arrays may have grown to fit patterns that are now gone. */
    search_fini(&index->search);
}

/* An outline admits more than its patterns may, so each of them has the last word. */
static void collect(struct search *search, const struct glob_node *node)
{
    LIST_FOR_EACH (link, &node->entries) {
        const struct entry *entry = CONTAINER_OF(link, struct entry, link);
        if (search->work <= search->max_work &&
            glob_match_counting(entry->pattern, search->text, &search->work))
            *(void **)buffer_extend(&search->values, sizeof(void *)) = entry->value;
    }
}

static inline void push_step(struct search *search, const struct glob_node *node, struct slice rest)
{
    *(struct step *)buffer_extend(&search->steps, sizeof(struct step)) = (struct step){node, rest};
}

static struct step pop_step(struct search *search)
{
    search->steps.size -= sizeof(struct step);
    return *(struct step *)(search->steps.data + search->steps.size);
}

static bool label_fits(const char *label, const char *text, size_t width)
{
    if (width >= 16 && memcmp(label, text, width) == 0)
        return true;
    for (size_t i = 0; i < width; i++)
        if (label[i] != text[i] && label[i] != '?')
            return false;
    return true;
}

static void try_node(struct search *search, struct glob_node *node, struct slice rest)
{
    /* A star is first reached at its earliest place, and from there it covers all later ones. */
    if (node->ends_in_star && node->last_search == search->number)
        return;
    size_t width = node->label.size - node->ends_in_star;
    search->work += NODE_WORK + MIN(width, rest.size);
    if (width > rest.size || !label_fits(node->label.data, rest.data, width))
        return;
    slice_take(&rest, width);

    if (node->ends_in_star)
        node->last_search = search->number;
    if (node->ends_in_star || rest.size == 0)
        collect(search, node);
    if (node->children.count > 0)
        push_step(search, node, rest);
}

static inline void try_child(struct search *search, struct step step, char first)
{
    if (glob_node_has_child(step.node, first))
        try_node(search, glob_node_child(step.node, first), step.rest);
}

/* Lets a star swallow text up to where a child could begin, and leaves a step to go on from there.
 * That step lies below the children's on the stack, so earlier places are tried first. */
static void advance_star(struct search *search, struct step *step)
{
    if (!glob_node_has_child(step->node, '?'))
        while (step->rest.size > 0 && !glob_node_has_child(step->node, step->rest.data[0]))
            slice_take(&step->rest, 1);
    if (step->rest.size > 1)
        push_step(search, step->node, (struct slice){step->rest.data + 1, step->rest.size - 1});
}

static void run_step(struct search *search, struct step step)
{
    if (step.node->ends_in_star)
        advance_star(search, &step);
    try_child(search, step, '*');
    try_child(search, step, '?');
    if (step.rest.size > 0 && step.rest.data[0] != '*' && step.rest.data[0] != '?')
        try_child(search, step, step.rest.data[0]);
}

size_t glob_index_match(struct glob_index *index, struct slice text, void *const **values,
                        size_t *work, size_t max_work)
{
    struct search *search = &index->search;
    search->work = *work;
    search->max_work = max_work;
    search->steps.size = 0;
    search->values.size = 0;
    if (index->entries.count > 0) {
        search->number++;
        search->text = text;
        try_node(search, &index->root, text);
        while (search->steps.size > 0 && search->work <= max_work)
            run_step(search, pop_step(search));
    }
    *work = search->work;
    *values = (void *const *)search->values.data;
    return search->values.size / sizeof(void *);
}

#include "server/queue/survey.h"

#include "server/queue/message.h"

#define LISTS_PER_STEP 500

static void add_list(struct survey *survey, struct list_name name, uint64_t length)
{
    struct top_k *longest = &survey->longest;
    survey->found.lists++;
    survey->found.jobs += length;
    if (!top_k_admits(longest, length))
        return;

    /* On a full top k it takes the memory of the one that it pushes off. */
    struct queue_depth *depth =
        longest->count < TOP_K ? &survey->depths[longest->count] : longest->entries[TOP_K - 1].item;
    top_k_add(longest, length, depth);
    depth->database = (uint8_t)name.database;
    depth->name_size = MIN(name.bytes.size, sizeof(depth->name));
    memcpy(depth->name, name.bytes.data, depth->name_size);
    depth->length = length;
}

static void copy_longest(struct survey *survey)
{
    survey->found.count = survey->longest.count;
    for (size_t i = 0; i < survey->longest.count; i++)
        survey->found.longest[i] = *(struct queue_depth *)survey->longest.entries[i].item;
}

static void on_name(void *names, struct slice name)
{
    encode_bytes(names, name);
}

bool survey_step(struct survey *survey, struct lists *lists)
{
    struct buffer names = {0};
    uint64_t enough = survey->found.lists + LISTS_PER_STEP;
    lists_begin(lists);
    while (survey->database < LISTS_DATABASE_COUNT && survey->found.lists < enough) {
        struct list_name name = {.database = survey->database};
        names.size = 0;
        survey->cursor =
            lists_scan(lists, name.database, survey->cursor, LISTS_PER_STEP, on_name, &names);
        for (struct slice rest = buffer_slice(&names); message_next_item(&rest, &name.bytes);)
            add_list(survey, name, lists_length(lists, name));
        survey->database += survey->cursor == 0;
    }
    lists_commit(lists);
    buffer_fini(&names);
    copy_longest(survey);
    return survey->database == LISTS_DATABASE_COUNT;
}

#include "server/queue/survey.h"

#include "server/queue/message.h"

#define LISTS_PER_STEP 500

static void add_list(struct queue_view *view, struct list_name name, uint64_t length)
{
    view->lists++;
    view->jobs += length;

    size_t rank = view->count;
    while (rank > 0 && view->longest[rank - 1].length < length)
        rank--;
    if (rank == QUEUE_VIEW_LONGEST)
        return;
    view->count = MIN(view->count + 1, QUEUE_VIEW_LONGEST);
    struct queue_depth *depth = &view->longest[rank];
    memmove(depth + 1, depth, (view->count - rank - 1) * sizeof(*depth));
    depth->database = (uint8_t)name.database;
    depth->name_size = MIN(name.bytes.size, sizeof(depth->name));
    memcpy(depth->name, name.bytes.data, depth->name_size);
    depth->length = length;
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
            add_list(&survey->found, name, lists_length(lists, name));
        survey->database += survey->cursor == 0;
    }
    lists_commit(lists);
    buffer_fini(&names);
    return survey->database == LISTS_DATABASE_COUNT;
}

#include "server/calls/functions.h"

void function_table_add(struct function_table *table, const struct function *functions,
                        size_t count, void *owner)
{
    for (size_t i = 0; i < count; i++) {
        struct function_entry *entry = &table->entries[functions[i].number];
        CHECK(!entry->owner);
        *entry = (struct function_entry){functions[i], owner};
    }
}

void function_table_run(const struct function_table *table, struct slice records,
                        const struct batch_run *run)
{
    struct record record;
    for (struct slice rest = records; record_next(&rest, &record); rest = records) {
        const struct function_entry *entry = &table->entries[record.function];
        const struct function *function = &entry->function;
        bool is_for_us = !(run->is_foreign && function->flags & FUNCTION_NODE_ONLY);
        size_t size = records.size;
        if (is_for_us && function->run_many)
            function->run_many(entry->owner, &records, run);
        if (records.size < size)
            continue;
        records = rest;
        batch_result_push(run->result, is_for_us && function->run
                                           ? function->run(entry->owner, &record, run)
                                           : 0);
    }
}

/* The topics of one kind that a subscriber has. They lie in pages, so that growing never copies a
 * long list. A zeroed list is empty, and an empty one holds no memory. */
#pragma once

#include "server/pubsub/topic.h"

#define TOPIC_LIST_PAGE_LENGTH 4096

struct topic_list {
    struct topic ***pages; /* a lone page may be shorter */
    uint32_t count;
    uint32_t capacity;
};

static inline struct topic **topic_list_at(const struct topic_list *list, uint32_t index)
{
    return &list->pages[index / TOPIC_LIST_PAGE_LENGTH][index % TOPIC_LIST_PAGE_LENGTH];
}

static inline struct topic *topic_list_last(const struct topic_list *list)
{
    return *topic_list_at(list, list->count - 1);
}

void topic_list_push(struct topic_list *list, struct topic *topic);

/* Drops the last, which must exist. */
void topic_list_pop(struct topic_list *list);

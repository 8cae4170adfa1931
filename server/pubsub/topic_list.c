#include "server/pubsub/topic_list.h"

#include "common/memory.h"

static void resize_lone_page(struct topic_list *list, uint32_t capacity)
{
    if (!list->pages)
        list->pages = memory_new_zeroed(1, sizeof(*list->pages));
    list->pages[0] = memory_resize(list->pages[0], capacity, sizeof(**list->pages));
    list->capacity = capacity;
}

static void add_page(struct topic_list *list)
{
    size_t page = list->capacity / TOPIC_LIST_PAGE_LENGTH;
    list->pages = memory_resize(list->pages, page + 1, sizeof(*list->pages));
    list->pages[page] = memory_new(TOPIC_LIST_PAGE_LENGTH * sizeof(**list->pages));
    list->capacity += TOPIC_LIST_PAGE_LENGTH;
}

void topic_list_push(struct topic_list *list, struct topic *topic)
{
    if (list->count == list->capacity && list->capacity < TOPIC_LIST_PAGE_LENGTH)
        resize_lone_page(list, MAX(2 * list->capacity, 1));
    else if (list->count == list->capacity)
        add_page(list);
    *topic_list_at(list, list->count++) = topic;
}

void topic_list_pop(struct topic_list *list)
{
    uint32_t spare = list->capacity - --list->count;
    if (list->count == 0) {
        free(list->pages[0]);
        free(list->pages);
        *list = (struct topic_list){0};
    } else if (spare > TOPIC_LIST_PAGE_LENGTH + TOPIC_LIST_PAGE_LENGTH / 2) {
        list->capacity -= TOPIC_LIST_PAGE_LENGTH;
        free(list->pages[list->capacity / TOPIC_LIST_PAGE_LENGTH]);
    } else if (list->capacity <= TOPIC_LIST_PAGE_LENGTH && list->count < list->capacity / 4) {
        resize_lone_page(list, list->capacity / 2);
    }
}

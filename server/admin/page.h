/* The files of the status page, which the build embeds from page/. */
#pragma once

#include "common/slice.h"

struct page_file {
    const char *path;
    const char *content_type;
    struct slice contents;
};

/* NULL if there is none at that path of a URL. */
const struct page_file *page_find(const char *path);

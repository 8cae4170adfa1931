#include "server/admin/page.h"

#include "common/base.h"
#include "page_files.inc"

#define SCRIPT "text/javascript; charset=utf-8"

static const struct page_file files[] = {
    {"/", "text/html; charset=utf-8", {(const char *)index_html, sizeof(index_html)}},
    {"/icon.svg", "image/svg+xml", {(const char *)icon_svg, sizeof(icon_svg)}},
    {"/style.css", "text/css; charset=utf-8", {(const char *)style_css, sizeof(style_css)}},
    {"/status.js", SCRIPT, {(const char *)status_js, sizeof(status_js)}},
    {"/chart.js", SCRIPT, {(const char *)chart_js, sizeof(chart_js)}},
    {"/format.js", SCRIPT, {(const char *)format_js, sizeof(format_js)}},
    {"/health.js", SCRIPT, {(const char *)health_js, sizeof(health_js)}},
    {"/names.js", SCRIPT, {(const char *)names_js, sizeof(names_js)}},
    {"/patch.js", SCRIPT, {(const char *)patch_js, sizeof(patch_js)}},
    {"/poll.js", SCRIPT, {(const char *)poll_js, sizeof(poll_js)}},
    {"/tables.js", SCRIPT, {(const char *)tables_js, sizeof(tables_js)}},
};

const struct page_file *page_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(files[i].path, path) == 0)
            return &files[i];
    return NULL;
}

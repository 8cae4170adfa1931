#include "server/commands/store/dicts.h"

#include "server/commands/store/scan.h"
#include "server/store/types/dict.h"

static bool write_entry(void *context, struct slice field, struct slice value)
{
    const struct listing *listing = context;
    return listing_add_name(listing, field) &&
           (!listing->has_values || call_reply_bulk(listing->call, value));
}

void dict_write_span(struct listing *listing, struct key *key, struct span span)
{
    dict_visit(tree_of(key, DICT_ROOT), span, write_entry, listing);
}

void dict_remove_command(struct store_call *call)
{
    struct key *key = call_key_to_edit(call, 1, call_variant(call), call->count - 2);
    uint64_t count = 0;
    if (!key)
        return;
    for (size_t i = 2; i < call->count && key_exists(key); i++)
        count += dict_key_remove(key, call->arguments[i]);
    call_reply_count(call, count);
}

void dict_exists_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, call_variant(call));
    if (key)
        reply_integer(call->reply, dict_get(tree_of(key, DICT_ROOT), call->arguments[2], NULL));
}

void dict_scan_command(struct store_call *call)
{
    struct scan scan;
    struct key *key = scan_begin_on_key(&scan, call, call_variant(call));
    if (key)
        scan_end(&scan,
                 dict_scan(tree_of(key, DICT_ROOT), scan.cursor, scan.count, scan_add, &scan));
}

void dict_sample_command(struct store_call *call)
{
    sample_command(call, call_variant(call), call_variant(call) == TYPE_HASH ? "withvalues" : NULL,
                   dict_write_span);
}

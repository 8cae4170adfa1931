#include "server/pubsub/functions.h"

#include "common/glob.h"
#include "server/admin/admin.h"
#include "server/admin/summary.h"
#include "server/client.h"
#include "server/client_description.h"
#include "server/client_filter.h"
#include "server/worker.h"

/* Describing a client takes system calls. */
#define VISITS_PER_CLIENT 32

struct listing {
    const struct record *record;
    struct tally *tally;
};

static bool list_topic(void *context, struct slice name)
{
    const struct listing *listing = context;
    if (listing->record->function == FUNCTION_LIST_MATCHES &&
        !glob_match(listing->record->name, name))
        return true;
    return tally_push_name(listing->tally, name);
}

static bool may_search(struct tally *tally, size_t count)
{
    if (!tally->failure && tally->visits >= FUNCTIONS_MAX_VISITS)
        tally->failure = TALLY_TOO_COSTLY;
    tally->visits += count;
    return !tally->failure;
}

static uint32_t run_on_clients(struct worker *worker, const struct record *record,
                               struct tally *tally)
{
    uint32_t count = 0;
    struct buffer line = {0};
    bool may_describe = record->function == FUNCTION_LIST_CLIENTS && may_search(tally, 0);
    LIST_FOR_EACH (link, &worker->net.connections) {
        struct client *client = client_of(link);
        if (!client_is_live(client) || !client_filter_matches(record->body, client))
            continue;
        count++;
        if (record->function == FUNCTION_KILL_CLIENTS) {
            client_finish(client);
            continue;
        }
        if (!may_describe)
            continue;
        line.size = 0;
        client_describe(client, &line);
        may_describe = tally_push_name(tally, buffer_slice(&line));
        tally->visits += VISITS_PER_CLIENT;
    }
    buffer_fini(&line);
    return count;
}

static void cut_subscribers(struct worker *worker, uint64_t until_us)
{
    LIST_FOR_EACH (link, &worker->net.connections) {
        struct client *client = client_of(link);
        if (subscriber_count(&client->subscriber) > 0 && client->subscriber.since_us <= until_us) {
            client_note_cut(client, STAT_CUT_LOSS,
                            "messages for it may have been lost between nodes");
            client_finish(client);
        }
    }
}

static uint32_t run_one(struct worker *worker, const struct record *record, uint64_t made_us,
                        struct tally *tally)
{
    switch (record->function) {
    case FUNCTION_COUNT: {
        const struct topic *topic = registry_find(&worker->registry, record->kind, record->name);
        return topic ? topic->count : 0;
    }
    case FUNCTION_LIST:
    case FUNCTION_LIST_MATCHES:
        if (may_search(tally, worker->registry.counts[record->kind]))
            registry_visit(&worker->registry, record->kind, list_topic,
                           &(struct listing){record, tally});
        return 0;
    case FUNCTION_SUMMARIZE:
        summary_describe(admin_summary_of(worker), tally);
        return 0;
    case FUNCTION_LIST_POPULAR:
        ranking_list(&admin_summary_of(worker)->ranking, tally);
        return 0;
    case FUNCTION_LIST_CLIENTS:
    case FUNCTION_KILL_CLIENTS:
        return run_on_clients(worker, record, tally);
    case FUNCTION_CUT_SUBSCRIBERS:
        cut_subscribers(worker, made_us);
        return 0;
    default:
        return 0;
    }
}

void functions_run(struct worker *worker, struct slice records, struct fanout_source source,
                   bool is_foreign, struct tally *tally)
{
    for (;;) {
        fanout_publish(&worker->fanout, &records, source, tally);
        struct record record;
        if (!record_next(&records, &record))
            return;
        bool is_for_us = !is_foreign || record.function < FUNCTION_NODE_ONLY;
        tally_push(tally, is_for_us ? run_one(worker, &record, source.made_us, tally) : 0);
    }
}

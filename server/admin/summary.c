#include "server/admin/summary.h"

#include "common/clock.h"
#include "common/memory.h"
#include "server/admin/json_names.h"
#include "server/admin/traffic_report.h"
#include "server/client/client_label.h"
#include "server/stats/resources.h"

static json_t *describe_subscriber(const struct client *client, const struct settings *settings)
{
    struct buffer label = {0};
    client_label_encode(client, &label);
    json_t *object = json_name_client(settings->node_name, buffer_slice(&label));
    buffer_fini(&label);
    json_set_number(object, "subscriptions", pubsub_subscription_count(client));
    json_set_number(object, "backlog_bytes", client->connection.outbox.size);
    json_set_number(object, "max_backlog_bytes", settings->max_outbox_size);
    return object;
}

/* Slow are those whose socket takes no more. Any other backlog is about to be written. */
static void find_slow_subscribers(struct summary *summary)
{
    uint64_t started_us = clock_now_us();
    if (started_us < summary->rest_until_us)
        return;
    struct top_k slowest = {0};
    LIST_FOR_EACH (link, &summary->pubsub->clients->net.connections) {
        struct client *client = client_of(link);
        if (client->connection.is_blocked && client_is_live(client) &&
            pubsub_subscription_count(client) > 0)
            top_k_add(&slowest, client->connection.outbox.size, client);
    }
    summary->rest_until_us = started_us + TOP_CHANNELS_REST_FACTOR * (clock_now_us() - started_us);

    json_decref(summary->slow_subscribers);
    summary->slow_subscribers = json_array();
    for (size_t i = 0; i < slowest.count; i++)
        json_array_append_new(
            summary->slow_subscribers,
            describe_subscriber(slowest.entries[i].item, summary->node->settings));
}

static json_t *describe_cuts(const struct recent_cuts *cuts, const char *node_name)
{
    json_t *array = json_array();
    uint64_t now_us = clock_now_us(), wall_us = clock_wall_us();
    for (size_t i = 0; i < MIN(cuts->total, RECENT_CUTS_COUNT); i++) {
        const struct cut *cut = &cuts->each[(cuts->total - 1 - i) % RECENT_CUTS_COUNT];
        json_t *object = json_name_client(node_name, buffer_slice(&cut->label));
        json_object_set_new(object, "reason", json_string(stat_descriptions[cut->stat].reason));
        json_object_set_new(object, "detail", json_of_text(slice_of(cut->reason)));
        json_set_number(object, "age_us", now_us - cut->time_us);
        json_set_number(object, "time_us", wall_us - (now_us - cut->time_us));
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *describe_stats(const struct stats_set *stats)
{
    json_t *object = json_object();
    for (enum stat_id id = 0; id < STAT_DESCRIBED; id++) {
        const char *metric = stat_descriptions[id].metric;
        json_set_number(object, metric, json_get_number(object, metric) + stats_total(stats, id));
    }
    return object;
}

static json_t *describe_streams(const struct store_view *view)
{
    json_t *streams = json_array(), *groups = NULL;
    struct stream_stats each;
    for (struct slice rest = store_view_streams(view); stream_stats_next(&rest, &each);) {
        json_t *object =
            json_pack("{so}", "name", json_of_text(each.is_group ? each.group : each.stream));
        json_array_append_new(each.is_group ? groups : streams, object);
        if (each.is_group) {
            json_set_number(object, "lag", each.lag);
            json_set_number(object, "pending", each.pending);
        } else {
            json_set_number(object, "database", each.database);
            json_set_number(object, "length", each.length);
            json_object_set_new(object, "groups", groups = json_array());
        }
    }
    return streams;
}

static json_t *describe_queues(const struct top_queues *queues, const char *sort_key)
{
    json_t *array = json_array();
    for (const struct queue_depth *depth = queues->each; depth < queues->each + queues->count;
         depth++) {
        json_t *queue = json_pack("{si so sf}", "database", depth->database, "name",
                                  json_of_text((struct slice){depth->name, depth->name_size}),
                                  "growth_per_second", depth->growth);
        json_set_number(queue, "length", depth->length);
        json_array_append_new(array, queue);
    }
    return json_highest(array, sort_key, TOP_K);
}

static void add_queues(json_t *object, struct store *store)
{
    struct store_view *view = store_view(store);
    if (!view)
        return;
    json_t *queues =
        json_pack("{so so so}", "longest", describe_queues(&view->keys.longest, "length"),
                  "growing", describe_queues(&view->keys.growing, "growth_per_second"), "streams",
                  describe_streams(view));
    json_set_number(queues, "stream_count", view->keys.streams);
    json_set_number(queues, "count", view->keys.lists);
    json_set_number(queues, "jobs", view->keys.jobs);
    json_set_number(queues, "store_bytes", view->store_bytes);
    json_set_number(queues, "max_store_bytes", view->max_bytes);
    json_object_set_new(object, "queues", queues);
    free(view);
}

static json_t *describe_absentee(const struct absentee *absentee)
{
    json_t *object = json_pack("{so so}", "user", json_of_text(slice_of(absentee->user)), "name",
                               json_of_text(slice_of(absentee->name)));
    json_set_number(object, "absent_us", clock_now_us() - absentee->since_us);
    json_set_number(object, "subscriptions", absentee->subscriptions);
    json_set_number(object, "held_bytes", absentee->held_bytes);
    return object;
}

static json_t *describe_resuming(const struct node_info *node)
{
    struct absentee_list list;
    absentees_read(node->absentees, &list);
    json_t *absent = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(absent, describe_absentee(&list.each[i]));
    json_t *outcomes = json_object();
    for (enum stat_id id = STAT_RESUMED_EXACT; id <= STAT_RESUME_FAILED_NOT_HELD; id++)
        json_set_number(outcomes, stat_descriptions[id].reason, stats_total(node->stats, id));
    json_t *object = json_pack("{so so}", "absent", absent, "outcomes", outcomes);
    json_set_number(object, "max_bytes", node->settings->max_resume_size);
    return object;
}

static json_t *describe_node(const struct node_info *node, struct store *store)
{
    struct membership_view *view = membership_view(node->membership);
    uint16_t port = node->settings->port ? node->settings->port : node->settings->tls_port;
    struct address address = address_of(bind_list_main(&node->settings->bind), port);

    json_t *object =
        json_pack("{so ss ss ss so}", "id", json_name_node(view->status.incarnation), "name",
                  node->settings->node_name, "version", FANBUS_VERSION, "client_address",
                  address_format(&address).text, "stats", describe_stats(node->stats));
    json_set_number(object, "uptime_us", clock_now_us() - node->started_us);
    json_set_number(object, "workers", node->stats->count);
    json_set_number(object, "clients", stats_client_count(node->stats));
    json_set_number(object, "memory_bytes", resources_resident_size());
    json_set_number(object, "members_in_step", view->status.members_in_step);
    json_object_set_new(object, "resume", describe_resuming(node));
    add_queues(object, store);
    free(view);
    return object;
}

static uint32_t describe(void *owner, const struct record *record UNUSED,
                         const struct batch_run *run)
{
    struct summary *summary = owner;
    find_slow_subscribers(summary);
    const char *node_name = summary->node->settings->node_name;
    json_t *object = json_pack("{sO so}", "slow_subscribers", summary->slow_subscribers, "cuts",
                               describe_cuts(&summary->pubsub->clients->cuts, node_name));
    traffic_report_describe(object, &summary->pubsub->traffic, node_name, clock_now_us());
    if (summary->store)
        json_object_set_new(object, "node", describe_node(summary->node, summary->store));

    struct buffer text = {0};
    json_finish(object, &text);
    batch_result_push_name(run->result, buffer_slice(&text));
    buffer_fini(&text);
    return 0;
}

static uint32_t list_popular(void *summary, const struct record *record UNUSED,
                             const struct batch_run *run)
{
    top_channels_list(&((struct summary *)summary)->top_channels, run->result);
    return 0;
}

static const struct function summary_functions[] = {
    {SUMMARY_DESCRIBE, FUNCTION_LISTS, .run = describe},
    {SUMMARY_LIST_POPULAR, FUNCTION_LISTS, .run = list_popular},
};

void summary_init(struct summary *summary, const struct node_info *node, struct store *store,
                  struct pubsub *pubsub, struct function_table *functions)
{
    *summary = (struct summary){
        .node = node, .store = store, .pubsub = pubsub, .top_channels.pubsub = pubsub};
    function_table_add(functions, summary_functions, COUNT_OF(summary_functions), summary);
}

void summary_fini(struct summary *summary)
{
    top_channels_fini(&summary->top_channels);
    json_decref(summary->slow_subscribers);
}

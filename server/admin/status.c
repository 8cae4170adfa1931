#include "server/admin/status.h"

#include "common/clock.h"
#include "common/memory.h"
#include "common/top_k.h"
#include "server/admin/json_names.h"
#include "server/admin/traffic_report.h"

/* What all summaries list under `key`. */
static json_t *gather(const json_t *summaries, const char *key)
{
    json_t *items = json_array();
    for (size_t i = 0; i < json_array_size(summaries); i++)
        json_array_extend(items, json_object_get(json_array_get(summaries, i), key));
    return items;
}

static void add_summaries(json_t *status, struct slice names)
{
    json_t *summaries = json_array(), *nodes = json_array();
    for (struct slice text; batch_result_next_name(&names, 0, &text);) {
        json_t *summary = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
        json_array_append(nodes, json_object_get(summary, "node"));
        json_array_append_new(summaries, summary);
    }
    json_object_set_new(status, "nodes", nodes);
    json_object_set_new(
        status, "slow_subscribers",
        json_highest(gather(summaries, "slow_subscribers"), "backlog_bytes", TOP_K));
    json_object_set_new(status, "cuts",
                        json_highest(gather(summaries, "cuts"), "time_us", RECENT_CUTS_COUNT));
    json_object_set_new(
        status, "top_channels",
        traffic_report_rank(traffic_report_sum_channels(gather(summaries, "channels"))));
    json_object_set_new(status, "top_publishers",
                        traffic_report_rank(gather(summaries, "publishers")));
    json_decref(summaries);
}

/* A member that gave no summary is added. */
static json_t *find_node(json_t *nodes, uint64_t incarnation, const char *name)
{
    json_t *wanted = json_pack("{so so}", "id", json_name_node(incarnation), "name",
                               json_of_text(slice_of(name)));
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        json_t *node = json_array_get(nodes, i);
        if (json_equal(json_object_get(node, "id"), json_object_get(wanted, "id"))) {
            json_decref(wanted);
            return node;
        }
    }
    json_array_append_new(nodes, wanted);
    return wanted;
}

static void set_state(json_t *node, enum member_state state)
{
    json_object_set_new(node, "state", json_string(member_state_name(state)));
}

static json_t *describe_missing(const struct membership_view *view)
{
    json_t *array = json_array();
    for (const struct missing_node *node = view->missing;
         node < view->missing + view->missing_count; node++) {
        json_t *object = json_pack("{ss}", "reason", missing_reason_name(node->reason));
        if (node->incarnation != 0)
            json_object_set_new(object, "id", json_name_node(node->incarnation));
        if (node->name[0])
            json_object_set_new(object, "name", json_of_text(slice_of(node->name)));
        if (node->address.host[0])
            json_object_set_new(object, "bus_address",
                                json_string(address_format(&node->address).text));
        json_set_number(object, "missing_us", clock_now_us() - node->since_us);
        json_array_append_new(array, object);
    }
    return array;
}

static void add_members(json_t *status, const struct node_info *self)
{
    json_t *nodes = json_object_get(status, "nodes");
    struct membership_view *view = membership_view(self->membership);
    json_object_set_new(status, "self", json_name_node(view->status.incarnation));
    set_state(find_node(nodes, view->status.incarnation, self->settings->node_name),
              MEMBER_IN_STEP);
    for (size_t i = 0; i < view->count; i++) {
        const struct cluster_member_status *member = &view->members[i];
        json_t *node = find_node(nodes, member->incarnation, member->name);
        set_state(node, member->state);
        json_object_set_new(node, "bus_address",
                            json_string(address_format(&member->address).text));
        json_set_number(node, "round_trip_us", member->round_trip_us);
        json_set_number(node, "backlog_bytes", member->backlog_bytes);
    }
    json_object_set_new(status, "missing", describe_missing(view));
    free(view);
}

static bool is_ranked(const struct top_k *top, const struct record *topic)
{
    for (size_t i = 0; i < top->count; i++) {
        const struct record *other = top->entries[i].item;
        if (other->kind == topic->kind && slice_equal(other->name, topic->name))
            return true;
    }
    return false;
}

static void add_topics(json_t *status, struct slice records, struct slice counts)
{
    struct top_k top = {0};
    for (struct record record; record_next(&records, &record);) {
        uint32_t count;
        memcpy(&count, slice_take(&counts, sizeof(count)).data, sizeof(count));
        if (count > 0 && !is_ranked(&top, &record))
            free(top_k_add(&top, count,
                           memcpy(memory_new(sizeof(record)), &record, sizeof(record))));
    }

    json_t *topics = json_array();
    for (size_t i = 0; i < top.count; i++) {
        struct record *record = top.entries[i].item;
        json_t *topic = json_name_topic(record->kind, record->name);
        json_set_number(topic, "subscribers", top.entries[i].score);
        json_array_append_new(topics, topic);
        free(record);
    }
    json_object_set_new(status, "topics", topics);
}

static json_t *describe_store(const struct store_health *health)
{
    json_t *copies = json_array();
    for (size_t i = 0; i < health->count; i++) {
        const struct copy_health *copy = &health->copies[i];
        json_t *object = json_pack("{so ss sb sb}", "name", json_of_text(slice_of(copy->name)),
                                   "state", copy_health_state(copy), "voter", copy->is_voter,
                                   "sound", copy_health_is_sound(copy));
        json_set_number(object, "lag_entries", copy->lag);
        json_array_append_new(copies, object);
    }
    return json_pack("{so sb so so}", "id", json_sprintf(STORE_ID_FORMAT, health->store_id),
                     "available", health->is_available, "leader",
                     health->is_available ? json_of_text(slice_of(health->leader)) : json_null(),
                     "copies", copies);
}

static void add_store(json_t *status, struct store *store)
{
    struct store_health *health = store_health(store);
    if (health->is_wanted)
        json_object_set_new(status, "store", describe_store(health));
    free(health);
}

void status_write(struct buffer *out, const struct node_info *node, struct store *store,
                  struct slice findings)
{
    struct decoder in = {.rest = findings};
    struct slice summaries = decode_bytes(&in);
    struct slice records = decode_bytes(&in);
    struct slice counts = decode_bytes(&in);

    json_t *status = json_object();
    add_summaries(status, summaries);
    add_members(status, node);
    add_topics(status, records, counts);
    add_store(status, store);
    json_finish(status, out);
}

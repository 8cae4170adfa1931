#include "server/admin/status.h"

#include "common/memory.h"
#include "server/admin/summary.h"

/* Takes over the reference to `item`. */
static void rank(struct top_k *top, json_t *item, const char *score_key)
{
    json_decref(top_k_add(top, json_get_number(item, score_key), item));
}

/* Takes over the top k's references. */
static json_t *array_of(const struct top_k *top)
{
    json_t *array = json_array();
    for (size_t i = 0; i < top->count; i++)
        json_array_append_new(array, top->entries[i].item);
    return array;
}

static void add_summaries(json_t *status, struct slice names)
{
    json_t *nodes = json_array();
    struct top_k slowest = {0};
    for (struct slice text; batch_result_next_name(&names, 0, &text);) {
        json_t *summary = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
        json_t *subscribers = json_object_get(summary, "slow_subscribers");
        json_array_append(nodes, json_object_get(summary, "node"));
        for (size_t i = 0; i < json_array_size(subscribers); i++)
            rank(&slowest, json_incref(json_array_get(subscribers, i)), "backlog_bytes");
        json_decref(summary);
    }
    json_object_set_new(status, "nodes", nodes);
    json_object_set_new(status, "slow_subscribers", array_of(&slowest));
}

/* A member that gave no summary is added. */
static json_t *find_node(json_t *nodes, uint64_t incarnation, const char *name)
{
    json_t *wanted = json_pack("{so so}", "id", summary_node_id(incarnation), "name",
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

static void add_members(json_t *status, const struct node_info *self)
{
    json_t *nodes = json_object_get(status, "nodes");
    struct membership_view *view = membership_view(self->membership);
    json_object_set_new(status, "self", summary_node_id(view->status.incarnation));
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
    static const char *const kinds[TOPIC_KINDS] = {"channel", "pattern", "shard"};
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
        json_t *topic =
            json_pack("{ss so}", "kind", kinds[record->kind], "name", json_of_text(record->name));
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

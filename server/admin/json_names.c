#include "server/admin/json_names.h"

#include <inttypes.h>

#include "server/client/client_label.h"

json_t *json_name_node(uint64_t incarnation)
{
    return json_sprintf("%016" PRIx64, incarnation);
}

json_t *json_name_topic(enum topic_kind kind, struct slice name)
{
    static const char *const kinds[TOPIC_KINDS] = {"channel", "pattern", "shard"};
    return json_pack("{ss so}", "kind", kinds[kind], "name", json_of_text(name));
}

json_t *json_name_client(const char *node_name, struct slice label)
{
    struct client_label client = client_label_decode(label);
    json_t *object = json_pack("{so so so so}", "node", json_of_text(slice_of(node_name)),
                               "address", json_of_text(client.address), "user",
                               json_of_text(client.user), "name", json_of_text(client.name));
    json_set_number(object, "id", client.id);
    return object;
}

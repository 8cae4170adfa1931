#include "server/client/client_label.h"

#include "common/codec.h"
#include "server/client/client.h"

void client_label_encode(const struct client *client, struct buffer *out)
{
    struct address remote = connection_remote(&client->connection);
    encode_u64(out, client->id);
    encode_bytes(out, slice_of(address_format(&remote).text));
    encode_bytes(out, slice_of(client_user_name(client)));
    encode_bytes(out, client_name(client));
}

struct client_label client_label_decode(struct slice bytes)
{
    struct decoder in = {.rest = bytes};
    struct client_label label = {.id = decode_u64(&in)};
    label.address = decode_bytes(&in);
    label.user = decode_bytes(&in);
    label.name = decode_bytes(&in);
    return label;
}

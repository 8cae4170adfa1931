#include "server/net/receipt.h"

void receipt_ask(struct receipt *receipt, const struct connection *connection)
{
    receipt->is_unsealed = connection->tls != NULL;
    receipt->end = connection_sent(connection);
}

bool receipt_has_come(struct receipt *receipt, const struct connection *connection)
{
    if (!connection_is_sending(connection))
        return false;
    if (receipt->is_unsealed) {
        if (connection->sealed_bytes < receipt->end)
            return false;
        receipt->is_unsealed = false;
        receipt->end = connection->written_bytes + connection->tls->sealed.size;
    }
    if (receipt->acknowledged < receipt->end && connection->written_bytes >= receipt->end)
        receipt->acknowledged = connection->written_bytes - connection_unacknowledged(connection);
    return receipt->acknowledged >= receipt->end;
}

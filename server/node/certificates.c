#include "server/node/certificates.h"

#include <errno.h>

#include "cluster/bus_tls.h"

static int load_for_bus(SSL_CTX **context, const struct tls_files *files, struct buffer *error)
{
    if (!(*context = tls_context_new(files, "cluster-tls", error)))
        return -EINVAL;
    const char *cause = bus_tls_prepare(*context);
    if (!cause)
        return 0;
    buffer_printf(error,
                  "cluster-tls-cert-file: expected a certificate of cluster-tls-ca-file for the "
                  "name " BUS_TLS_NAME ", as a server and as a client (%s)",
                  cause);
    return -EINVAL;
}

int certificates_load(struct certificates *certificates, const struct settings *settings,
                      struct buffer *error)
{
    *certificates = (struct certificates){0};
    if (settings->tls_port &&
        !(certificates->for_clients = tls_context_new(&settings->tls, "tls", error)))
        return -EINVAL;
    if (!settings->cluster_tls.certificate)
        return 0;
    return load_for_bus(&certificates->for_bus, &settings->cluster_tls, error);
}

void certificates_fini(struct certificates *certificates)
{
    tls_context_free(certificates->for_clients);
    tls_context_free(certificates->for_bus);
}

#include "cluster/bus_tls.h"

#include <errno.h>
#include <nng/nng.h>
#include <nng/supplemental/tls/tls.h>

/* Returns an NNG error. */
static int configure(nng_tls_config **config, nng_tls_mode mode, const struct bus_pem *pem)
{
    int error = nng_tls_config_alloc(config, mode);
    if (error == 0)
        error = nng_tls_config_ca_chain(*config, pem->authorities.data, NULL);
    if (error == 0)
        error = nng_tls_config_own_cert(*config, pem->certificate.data, pem->key.data, NULL);
    if (error == 0 && mode == NNG_TLS_MODE_CLIENT)
        error = nng_tls_config_server_name(*config, BUS_TLS_NAME);
    return error;
}

int bus_tls_init(struct bus_tls *tls, const struct bus_pem *pem, struct buffer *error)
{
    *tls = (struct bus_tls){0};
    int failure = configure(&tls->listening, NNG_TLS_MODE_SERVER, pem);
    if (failure == 0)
        failure = configure(&tls->dialing, NNG_TLS_MODE_CLIENT, pem);
    if (failure == 0)
        return 0;
    buffer_printf(error, "cannot use the cluster-tls files: %s", nng_strerror(failure));
    bus_tls_fini(tls);
    return -EINVAL;
}

void bus_tls_fini(struct bus_tls *tls)
{
    if (tls->listening)
        nng_tls_config_free(tls->listening);
    if (tls->dialing)
        nng_tls_config_free(tls->dialing);
    *tls = (struct bus_tls){0};
}

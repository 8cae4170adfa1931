#include "server/node/certificates.h"

#include <errno.h>

#include "common/quote.h"
#include "server/settings/choices.h"

static int read_pem(const char *path, struct buffer *text, struct buffer *error)
{
    int result = choices_read_path(slice_of(path), text);
    if (result < 0)
        buffer_printf(error, "cannot read %s: %s", quote(slice_of(path)).text, strerror(-result));
    buffer_append(text, SLICE("\0"));
    return result;
}

static int load_for_bus(struct bus_pem *pem, const struct tls_files *files, struct buffer *error)
{
    /* NNG would not say which file is at fault, nor notice a key that is another's. */
    SSL_CTX *trial = tls_server_new(files, "cluster-tls", error);
    bool is_sound = trial != NULL;
    tls_server_free(trial);
    if (!is_sound || read_pem(files->certificate, &pem->certificate, error) < 0 ||
        read_pem(files->key, &pem->key, error) < 0 ||
        read_pem(files->authorities, &pem->authorities, error) < 0)
        return -EINVAL;
    return 0;
}

int certificates_load(struct certificates *certificates, const struct settings *settings,
                      struct buffer *error)
{
    *certificates = (struct certificates){0};
    if (settings->tls_port &&
        !(certificates->for_clients = tls_server_new(&settings->tls, "tls", error)))
        return -EINVAL;
    if (!settings->cluster_tls.certificate)
        return 0;
    return load_for_bus(&certificates->for_bus, &settings->cluster_tls, error);
}

void certificates_fini(struct certificates *certificates)
{
    tls_server_free(certificates->for_clients);
    buffer_fini(&certificates->for_bus.certificate);
    buffer_fini(&certificates->for_bus.key);
    buffer_fini(&certificates->for_bus.authorities);
}

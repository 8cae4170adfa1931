#include "server/net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

#include "common/memory.h"

#define WRITE_SIZE (128 * KIB)
/* Only a peer that keeps provoking alerts, and never reads them, gets beyond a write's worth. */
#define MAX_SEALED_SIZE (2 * WRITE_SIZE)
#define MAX_PIECES 32

static int on_read(BIO *bio, char *space, size_t room, size_t *size)
{
    struct tls *tls = BIO_get_data(bio);
    *size = MIN(room, tls->unread.size);
    BIO_clear_retry_flags(bio);
    if (*size == 0)
        BIO_set_retry_read(bio);
    else
        memcpy(space, slice_take(&tls->unread, *size).data, *size);
    return *size > 0;
}

static int on_write(BIO *bio, const char *data, size_t size, size_t *written)
{
    struct tls *tls = BIO_get_data(bio);
    outbox_append(&tls->sealed, tls->stats, (struct slice){data, size});
    *written = size;
    return 1;
}

static long on_control(BIO *bio UNUSED, int command, long number UNUSED, void *pointer UNUSED)
{
    return command == BIO_CTRL_FLUSH;
}

/* OpenSSL makes this table only at run time. It never changes afterwards. */
static BIO_METHOD *bio_method;

static void make_bio_method(void)
{
    bio_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "fanbus");
    CHECK(bio_method);
    BIO_meth_set_read_ex(bio_method, on_read);
    BIO_meth_set_write_ex(bio_method, on_write);
    BIO_meth_set_ctrl(bio_method, on_control);
}

struct tls *tls_new(SSL_CTX *server, struct stats *stats)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_bio_method);

    struct tls *tls = NEW(struct tls);
    tls->stats = stats;
    tls->session = SSL_new(server);
    BIO *bio = BIO_new(bio_method);
    CHECK(tls->session && bio);
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->session, bio, bio);
    SSL_set_accept_state(tls->session);
    return tls;
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->session);
    outbox_fini(&tls->sealed, tls->stats);
    free(tls);
}

bool tls_is_established(const struct tls *tls)
{
    return !tls->failure && SSL_is_init_finished(tls->session);
}

size_t tls_unseal(struct tls *tls, struct slice received, char *plain)
{
    size_t room = received.size + TLS_RECORD_SIZE;
    size_t total = 0;
    tls->unread = received;
    for (size_t size; SSL_read_ex(tls->session, plain + total, room - total, &size);)
        total += size;

    int error = SSL_get_error(tls->session, 0);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_ZERO_RETURN)
        tls->failure = tls_take_error();
    else if (tls->sealed.size > MAX_SEALED_SIZE)
        tls->failure = "it does not read the alerts that it causes";
    tls->has_ended = tls->failure || error == SSL_ERROR_ZERO_RETURN;
    return total;
}

/* The next record's bytes: where they are if that is one place, or else copied to `space`. */
static struct slice gather(struct outbox *plain, char space[TLS_RECORD_SIZE])
{
    struct iovec pieces[MAX_PIECES];
    size_t count = outbox_peek(plain, pieces, MAX_PIECES);
    if (count == 1 || (count > 1 && pieces[0].iov_len >= TLS_RECORD_SIZE))
        return (struct slice){pieces[0].iov_base, MIN(pieces[0].iov_len, TLS_RECORD_SIZE)};

    size_t size = 0;
    for (size_t i = 0; i < count && size < TLS_RECORD_SIZE; i++) {
        size_t taken = MIN(pieces[i].iov_len, TLS_RECORD_SIZE - size);
        memcpy(space + size, pieces[i].iov_base, taken);
        size += taken;
    }
    return (struct slice){space, size};
}

/* Returns whether there is more to seal. */
static bool seal_record(struct tls *tls, struct outbox *plain)
{
    char space[TLS_RECORD_SIZE];
    struct slice record = gather(plain, space);
    if (record.size > 0 && SSL_write(tls->session, record.data, (int)record.size) <= 0)
        tls->failure = tls_take_error();
    outbox_consume(plain, tls->stats, record.size);
    return plain->first && !tls->failure;
}

void tls_seal(struct tls *tls, struct outbox *plain, bool is_last)
{
    if (tls->sealed.first || tls->failure)
        return;
    while (tls->sealed.size < WRITE_SIZE && seal_record(tls, plain))
        continue;
    if (is_last && !plain->first && tls_is_established(tls) &&
        !(SSL_get_shutdown(tls->session) & SSL_SENT_SHUTDOWN)) {
        SSL_shutdown(tls->session);
        ERR_clear_error();
    }
}

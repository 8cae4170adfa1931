#include "server/net/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "common/quote.h"

/* Forward secrecy and authenticated encryption only, with the fastest first. */
#define TLS_1_2_CIPHERS "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20"
#define TLS_1_3_CIPHERS "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

const char *tls_take_error(void)
{
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    const char *cause =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return cause ? cause : "unknown error";
}

static void set_rules(SSL_CTX *context)
{
    CHECK(SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1);
    CHECK(SSL_CTX_set_cipher_list(context, TLS_1_2_CIPHERS) == 1);
    CHECK(SSL_CTX_set_ciphersuites(context, TLS_1_3_CIPHERS) == 1);
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA |
                                     SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    /* Behind a load balancer a client seldom comes back to the node that could resume it. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* Or an encrypted key would have OpenSSL ask the terminal for its pass phrase. */
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)"");
}

static int use_key(SSL_CTX *context, const char *path)
{
    return SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM) == 1 &&
           SSL_CTX_check_private_key(context) == 1;
}

static int use_authorities(SSL_CTX *context, const char *path)
{
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return SSL_CTX_load_verify_file(context, path);
}

SSL_CTX *tls_context_new(const struct tls_files *files, const char *prefix, struct buffer *error)
{
    const struct {
        int (*use)(SSL_CTX *context, const char *path);
        const char *path;
        const char *setting;
        const char *expected;
    } steps[] = {
        {SSL_CTX_use_certificate_chain_file, files->certificate, "cert", "a certificate"},
        {use_key, files->key, "key", "the certificate's key, unencrypted,"},
        {use_authorities, files->authorities, "ca", "certificates"},
    };
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    CHECK(context);
    set_rules(context);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (!steps[i].path || steps[i].use(context, steps[i].path) == 1)
            continue;
        buffer_printf(error, "%s-%s-file: expected %s as PEM in %s (%s)", prefix, steps[i].setting,
                      steps[i].expected, quote(slice_of(steps[i].path)).text, tls_take_error());
        SSL_CTX_free(context);
        return NULL;
    }
    ERR_clear_error();
    return context;
}

void tls_context_free(SSL_CTX *context)
{
    SSL_CTX_free(context);
}

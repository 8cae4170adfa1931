/* OpenSSL as NNG's engine for TLS, through NNG's interface for that. NNG's own, Mbed TLS, is
 * several times slower, and takes new certificates only with a new listener. */
#pragma once

#include <openssl/types.h>

/* For all of the process's connections to come. It takes a reference to the context, which is one
 * of bus_tls_prepare(). */
void bus_tls_engine_use(SSL_CTX *context);

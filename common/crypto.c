#include "common/crypto.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "common/base.h"

void crypto_random(void *out, size_t size)
{
    CHECK(RAND_bytes(out, (int)size) == 1);
}

struct crypto_digest crypto_sha256(struct slice message)
{
    struct crypto_digest digest;
    CHECK(SHA256((const unsigned char *)message.data, message.size,
                 (unsigned char *)digest.bytes) != NULL);
    return digest;
}

struct crypto_sha1 crypto_sha1(struct slice message)
{
    struct crypto_sha1 digest;
    CHECK(SHA1((const unsigned char *)message.data, message.size, (unsigned char *)digest.bytes));
    return digest;
}

struct crypto_hasher *crypto_hasher_new(void)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    CHECK(context && EVP_DigestInit_ex2(context, EVP_sha256(), NULL) == 1);
    return (struct crypto_hasher *)context;
}

void crypto_hasher_free(struct crypto_hasher *hasher)
{
    EVP_MD_CTX_free((EVP_MD_CTX *)hasher);
}

struct crypto_digest crypto_hasher_sha256(struct crypto_hasher *hasher, struct slice message)
{
    EVP_MD_CTX *context = (EVP_MD_CTX *)hasher;
    struct crypto_digest digest;
    CHECK(EVP_DigestInit_ex2(context, NULL, NULL) == 1 &&
          EVP_DigestUpdate(context, message.data, message.size) == 1 &&
          EVP_DigestFinal_ex(context, (unsigned char *)digest.bytes, NULL) == 1);
    return digest;
}

struct crypto_mac crypto_sign(struct slice key, struct slice message)
{
    struct crypto_mac mac;
    CHECK(HMAC(EVP_sha256(), key.size > 0 ? key.data : "", (int)key.size,
               (const unsigned char *)message.data, message.size, (unsigned char *)mac.bytes,
               NULL) != NULL);
    return mac;
}

bool crypto_verify(struct slice key, struct slice message, struct slice mac)
{
    struct crypto_mac expected = crypto_sign(key, message);
    return mac.size == CRYPTO_MAC_SIZE && CRYPTO_memcmp(expected.bytes, mac.data, mac.size) == 0;
}

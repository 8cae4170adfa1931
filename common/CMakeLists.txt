pkg_check_modules(crypto REQUIRED IMPORTED_TARGET GLOBAL libcrypto)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_layer(common PkgConfig::crypto PkgConfig::xxhash Threads::Threads)

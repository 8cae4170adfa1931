pkg_check_modules(crypto REQUIRED IMPORTED_TARGET GLOBAL libcrypto)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_layer(common
  WITH PkgConfig::crypto PkgConfig::jansson PkgConfig::uv PkgConfig::xxhash Threads::Threads)

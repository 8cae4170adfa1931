pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(crypt REQUIRED IMPORTED_TARGET libcrypt)
pkg_check_modules(ssl REQUIRED IMPORTED_TARGET libssl)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(lmdb REQUIRED IMPORTED_TARGET lmdb)

add_layer(server fanbus_cluster m PkgConfig::crypt PkgConfig::lmdb PkgConfig::microhttpd
          PkgConfig::ssl PkgConfig::yaml)
include(admin/page.cmake)

add_executable(fanbus main.c allocator.c)
target_link_libraries(fanbus fanbus_server)
# A sanitizer brings its own allocator.
if(NOT FANBUS_SANITIZE)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  target_compile_definitions(fanbus PRIVATE FANBUS_JEMALLOC)
  target_link_libraries(fanbus PkgConfig::jemalloc)
endif()

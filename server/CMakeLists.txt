pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)

add_layer(server fanbus_common PkgConfig::yaml)

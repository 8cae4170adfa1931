pkg_check_modules(load_ssl REQUIRED IMPORTED_TARGET libssl)

file(GLOB sources CONFIGURE_DEPENDS load/*.c)
add_executable(fanbus-load ${sources})
target_link_libraries(fanbus-load PRIVATE fanbus_common PkgConfig::load_ssl)

add_executable(fanbus-bare bare.c)
target_link_libraries(fanbus-bare PRIVATE fanbus_resp)

add_test(NAME load_checks
  COMMAND /usr/bin/python3 -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(load_checks PROPERTIES ENVIRONMENT FANBUS_LOAD=$<TARGET_FILE:fanbus-load>)

file(GLOB sources CONFIGURE_DEPENDS *.c)

# Objects, not an archive, so that the stand-ins always take the place of the real records and log.
add_library(sim_store_tests OBJECT ${sources})
target_link_libraries(sim_store_tests PUBLIC fanbus_commands PkgConfig::cmocka)
add_executable(sim_store)
target_link_libraries(sim_store sim_store_tests)
add_test(NAME sim_store COMMAND sim_store)
if(FANBUS_SANITIZE)
  set_tests_properties(sim_store PROPERTIES ENVIRONMENT SIM_RUNS=100)
endif()

add_library(sim_guards_tests OBJECT guards/group.c guards/test_guards.c memory_file.c)
target_link_libraries(sim_guards_tests PUBLIC fanbus_cluster PkgConfig::cmocka)
add_executable(sim_guards)
target_link_libraries(sim_guards sim_guards_tests)
add_test(NAME sim_guards COMMAND sim_guards)

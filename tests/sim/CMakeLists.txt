file(GLOB tests CONFIGURE_DEPENDS test_*.c)
file(GLOB sources CONFIGURE_DEPENDS *.c resume/*.c)
list(REMOVE_ITEM sources ${tests})

# Objects, not an archive, so that the simulation's log_write() always takes the real one's place.
add_library(simulation OBJECT ${sources})
target_link_libraries(simulation PUBLIC fanbus_commands PkgConfig::cmocka)
target_link_options(simulation PUBLIC LINKER:--wrap=free)

foreach(source ${tests})
  cmake_path(GET source STEM stem)
  string(REPLACE test_ sim_ name ${stem})
  add_library(${name}_tests OBJECT ${source})
  target_link_libraries(${name}_tests PUBLIC simulation)
  add_executable(${name})
  target_link_libraries(${name} ${name}_tests simulation)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_subdirectory(store)

if(FANBUS_SANITIZE)
  # Its runs take several times as long as the others'.
  set_tests_properties(sim_resume_random PROPERTIES ENVIRONMENT SIM_RUNS=50)
else()
  # They test the checker, to which a sanitizer adds nothing.
  include(mutants.cmake)
endif()

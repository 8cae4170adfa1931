option(FANBUS_FUZZ "Build the fuzzers" OFF)
if(NOT FANBUS_FUZZ)
  return()
endif()

# Without coverage in the libraries a fuzzer would run, and explore nothing.
if(NOT CMAKE_C_COMPILER_ID STREQUAL "Clang" OR NOT FANBUS_SANITIZE MATCHES "fuzzer-no-link")
  message(FATAL_ERROR
    "FANBUS_FUZZ needs clang and -DFANBUS_SANITIZE=address,undefined,fuzzer-no-link")
endif()

file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} fanbus_commands)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_wal PRIVATE ../sim/store/memory_file.c)

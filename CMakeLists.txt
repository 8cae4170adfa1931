cmake_minimum_required(VERSION 3.22)
project(fanbus VERSION 0.1.0 LANGUAGES C)

option(FANBUS_TESTS "Build the tests and the load generator" OFF)
option(FANBUS_WERROR "Treat warnings as errors" OFF)
set(FANBUS_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE FANBUS_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings
  -Wstrict-prototypes -Wmissing-prototypes $<$<BOOL:${FANBUS_WERROR}>:-Werror>)
if(FANBUS_SANITIZE)
  add_compile_options(-fsanitize=${FANBUS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FANBUS_SANITIZE})
endif()

# Hardening. Fortifying needs the optimiser, and would hide calls from a sanitizer.
include(CheckPIESupported)
check_pie_supported()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fstack-protector-strong -fstack-clash-protection -fno-semantic-interposition)
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)
if(NOT FANBUS_SANITIZE AND CMAKE_BUILD_TYPE MATCHES Rel)
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# add_layer(FOLDER [ON LAYER...] [WITH LIBRARY...]) makes the library fanbus_<name> from the C files
# below the folder, but for those of the program alone. It can stand only on layers made before it.
# layers.txt gets a line with the folder and all those that it may include, for scripts/check-layers.
file(WRITE ${PROJECT_BINARY_DIR}/layers.txt "")
function(add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "ON;WITH")
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/(main|allocator)\\.c$")
  add_library(fanbus_${name} STATIC ${sources})
  target_link_libraries(fanbus_${name} PUBLIC ${layer_WITH})

  set(folders ${folder})
  foreach(lower ${layer_ON})
    get_target_property(below fanbus_${lower} FOLDERS)
    list(APPEND folders ${below})
    target_link_libraries(fanbus_${name} PUBLIC fanbus_${lower})
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set_target_properties(fanbus_${name} PROPERTIES FOLDERS "${folders}")
  list(JOIN folders " " line)
  file(APPEND ${PROJECT_BINARY_DIR}/layers.txt "${line}\n")
endfunction()

add_subdirectory(common)
add_subdirectory(cluster)
add_subdirectory(server)
add_subdirectory(deploy)

if(FANBUS_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

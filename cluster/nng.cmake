# Makes the target `nng`, whose calls of a few of its own functions go to nng_workarounds.c,
# bus_poller.c, bus_tasks.c and bus_tls_engine.c, and refuses an NNG for which the linker could not
# arrange that. See docs/nng.md.

find_path(NNG_INCLUDE_DIR nng/nng.h REQUIRED)
# Only beside the headers, which tell the version.
find_library(NNG_ARCHIVE libnng.a PATHS ${NNG_INCLUDE_DIR}/.. NO_DEFAULT_PATH
  PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib64 lib DOC "NNG's static library")
if(NOT NNG_ARCHIVE)
  message(FATAL_ERROR "The NNG of ${NNG_INCLUDE_DIR} has no libnng.a; see docs/nng.md")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${NNG_ARCHIVE} ${NNG_INCLUDE_DIR}/nng/nng.h)

file(STRINGS ${NNG_INCLUDE_DIR}/nng/nng.h numbers REGEX "^#define NNG_(MAJOR|MINOR|PATCH)_VERSION ")
list(TRANSFORM numbers REPLACE "^[^0-9]+([0-9]+).*" "\\1")
list(JOIN numbers . version)
set(NNG_VERSION "${version}" CACHE INTERNAL "")
# Where NNG itself calls back for a stopped operation, the workaround would do so a second time.
if(NNG_VERSION VERSION_LESS 1.5.2 OR NNG_VERSION VERSION_GREATER_EQUAL 1.12)
  message(FATAL_ERROR "fanbus needs NNG 1.5.2 to 1.11, not ${NNG_VERSION}; see docs/nng.md")
endif()

# readelf fails on clang's bitcode.
execute_process(COMMAND ${CMAKE_READELF} --wide --sections ${NNG_ARCHIVE}
  OUTPUT_VARIABLE sections RESULT_VARIABLE failed ERROR_QUIET)
if(failed OR sections MATCHES "\\.(gnu|llvm)\\.lto")
  message(FATAL_ERROR
    "${NNG_ARCHIVE} must hold plain ELF objects, built without LTO; see docs/nng.md")
endif()

add_library(nng STATIC IMPORTED)
set_target_properties(nng PROPERTIES IMPORTED_LOCATION ${NNG_ARCHIVE})
target_include_directories(nng INTERFACE ${NNG_INCLUDE_DIR})
target_link_libraries(nng INTERFACE Threads::Threads)

execute_process(COMMAND ${CMAKE_NM} --print-file-name --undefined-only ${NNG_ARCHIVE}
  OUTPUT_VARIABLE undefined ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)

# --wrap redirects only the calls that an object leaves undefined. --undefined, because the linker
# is past our archive by the time that NNG's asks for the wrapper.
function(wrap_calls function)
  foreach(caller ${ARGN})
    if(NOT undefined MATCHES ":${caller}\\.c\\.o: +U ${function}\n")
      message(FATAL_ERROR
        "In ${NNG_ARCHIVE}, ${caller}.c makes no call of ${function} that the linker can redirect; "
        "see docs/nng.md")
    endif()
  endforeach()
  target_link_options(nng INTERFACE LINKER:--wrap=${function},--undefined=__wrap_${function})
endfunction()

wrap_calls(nng_stream_recv tcp tls)
wrap_calls(nng_stream_send tcp tls)
wrap_calls(nng_stream_dialer_dial tcp tls)
wrap_calls(nni_task_abort aio)
wrap_calls(nni_aio_finish_error tcp tls)
wrap_calls(nni_task_dispatch aio)
wrap_calls(nni_posix_pollq_sysinit posix_thread)
foreach(verb init set_cb fd arm close fini)
  wrap_calls(nni_posix_pfd_${verb} posix_tcplisten)
endforeach()
foreach(verb init fini)
  wrap_calls(nng_tls_engine_${verb}_mbed tls_common)
endforeach()

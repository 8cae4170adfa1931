include(nng.cmake)
pkg_check_modules(ssl REQUIRED IMPORTED_TARGET GLOBAL libssl)

# The guards in consensus/adapter.c are for the faults of just this version; see docs/consensus.md.
pkg_check_modules(libraft REQUIRED raft=0.22.1)
find_library(RAFT_ARCHIVE libraft.a PATHS ${libraft_LIBDIR} NO_DEFAULT_PATH REQUIRED)
add_library(raft STATIC IMPORTED)
set_target_properties(raft PROPERTIES IMPORTED_LOCATION ${RAFT_ARCHIVE})
target_include_directories(raft INTERFACE ${libraft_INCLUDE_DIRS})

add_layer(cluster ON common WITH nng raft PkgConfig::ssl)

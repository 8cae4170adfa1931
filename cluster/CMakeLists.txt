find_path(NNG_INCLUDE_DIR nng/nng.h REQUIRED)
find_library(NNG_LIBRARY nng REQUIRED)

add_layer(cluster fanbus_common ${NNG_LIBRARY})
target_include_directories(fanbus_cluster SYSTEM PUBLIC ${NNG_INCLUDE_DIR})

include(nng.cmake)

add_layer(cluster fanbus_common nng)

include(nng.cmake)

add_layer(cluster ON common WITH nng)

# Writes page_files.inc, with an array for each file in page/, named like index_html.
file(GLOB page_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

set(page_arrays "")
foreach(page_file ${page_files})
  cmake_path(GET page_file FILENAME page_name)
  string(MAKE_C_IDENTIFIER ${page_name} page_name)
  file(READ ${page_file} page_bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," page_bytes "${page_bytes}")
  string(APPEND page_arrays "static const unsigned char ${page_name}[] = {${page_bytes}};\n")
endforeach()

file(CONFIGURE OUTPUT page/page_files.inc CONTENT "${page_arrays}")
target_include_directories(fanbus_admin PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page)

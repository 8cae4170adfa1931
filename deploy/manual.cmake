# Writes the man page to OUTPUT, with the options that PROGRAM's --help lists.

execute_process(COMMAND ${PROGRAM} --help OUTPUT_VARIABLE OPTIONS COMMAND_ERROR_IS_FATAL ANY)
string(FIND "${OPTIONS}" "\n  --" start)
string(SUBSTRING "${OPTIONS}" ${start} -1 OPTIONS)
string(REPLACE "\\" "\\e" OPTIONS "${OPTIONS}")
string(REGEX REPLACE "\n\n([^ ])" "\n.PP\n\\1" OPTIONS "${OPTIONS}")
string(REGEX REPLACE "\n+  (--[^ \n]+( [^ \n]+)*)[ \n]+" "\n.TP\n.B \\1\n" OPTIONS "${OPTIONS}")
string(REGEX REPLACE "\n +" "\n" OPTIONS "${OPTIONS}")
string(REPLACE "-" "\\-" OPTIONS "${OPTIONS}")
string(STRIP "${OPTIONS}" OPTIONS)
configure_file(${CMAKE_CURRENT_LIST_DIR}/fanbus.1.in ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})

include(GNUInstallDirs)

set(manual ${CMAKE_CURRENT_BINARY_DIR}/fanbus.1)
add_custom_command(
  OUTPUT ${manual} ${manual}.gz
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:fanbus> -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${manual} -P ${CMAKE_CURRENT_SOURCE_DIR}/manual.cmake
  COMMAND gzip -9nkf ${manual}
  DEPENDS fanbus manual.cmake fanbus.1.in)
add_custom_target(manual ALL DEPENDS ${manual}.gz)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS fanbus)
install(FILES ${manual}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES fanbus.yaml haproxy.cfg ../CHANGELOG.md TYPE DOC)

# The program contains NNG and libraft, whose licences ask for their notices in every copy. They go
# into the same file as ours, because that is the only document that Debian's slim images keep.
find_file(NNG_NOTICE share/doc/libnng-dev/copyright PATHS ${NNG_INCLUDE_DIR}/.. NO_DEFAULT_PATH
          DOC "NNG's copyright notice and licence")
find_file(RAFT_NOTICE share/doc/libraft-dev/copyright PATHS ${libraft_PREFIX} NO_DEFAULT_PATH
          DOC "libraft's copyright notice and licence")
file(READ debian/copyright copyright)
if(NNG_NOTICE)
  file(READ ${NNG_NOTICE} notice)
  string(APPEND copyright "\n\nfanbus contains NNG ${NNG_VERSION}, under these terms:\n\n${notice}")
endif()
if(RAFT_NOTICE)
  file(READ ${RAFT_NOTICE} notice)
  string(APPEND copyright
         "\n\nfanbus contains libraft ${libraft_VERSION}, under these terms:\n\n${notice}")
endif()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/copyright "${copyright}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS debian/copyright)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright TYPE DOC)
# Not in the package, since Debian has one copy for all.
install(FILES ../LICENSE TYPE DOC COMPONENT license)

set(CPACK_PACKAGE_CONTACT "The fanbus authors <fanbus@example.org>" CACHE STRING
    "The Debian package's maintainer")
string(TIMESTAMP build_date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(debian/changelog.in changelog @ONLY)
execute_process(COMMAND gzip -9nkf ${CMAKE_CURRENT_BINARY_DIR}/changelog COMMAND_ERROR_IS_FATAL ANY)

# These belong to one place in the system, so only the package has them.
set(package_only COMPONENT service EXCLUDE_FROM_ALL)
install(FILES fanbus.yaml DESTINATION /etc/fanbus ${package_only})
install(FILES debian/fanbus.service DESTINATION /usr/lib/systemd/system ${package_only})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/changelog.gz TYPE DOC ${package_only})
install(FILES debian/lintian-overrides DESTINATION share/lintian/overrides RENAME fanbus
        ${package_only})
if(NOT NNG_NOTICE)
  install(CODE [[message(FATAL_ERROR "A package needs -DNNG_NOTICE=<NNG's LICENSE.txt>")]]
          ${package_only})
endif()
if(NOT RAFT_NOTICE)
  install(CODE [[message(FATAL_ERROR "A package needs -DRAFT_NOTICE=<libraft's LICENSE>")]]
          ${package_only})
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "clustered pub/sub broker that speaks the Redis protocol")
set(CPACK_PACKAGE_DESCRIPTION "Its nodes sit behind a plain TCP load balancer, and together look like
one Redis to any client.")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL program service)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
include(CPack)

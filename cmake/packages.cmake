# The Debian packages, for a build with the prefix /usr; scripts/package makes them.
if(NOT CMAKE_INSTALL_PREFIX STREQUAL /usr)
  return()
endif()

set(CPACK_PACKAGE_CONTACT "tsync maintainers <maintainers@tsync.invalid>" CACHE STRING "The packages' Maintainer field")
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "kernel traces of a KVM host and its guests on one timeline")

set(debian ${PROJECT_SOURCE_DIR}/cmake/debian)
set(CPACK_DEBIAN_GUEST_PACKAGE_NAME tsync-guest)
set(CPACK_DEBIAN_GUEST_DESCRIPTION
  "This is the agent for a VM. It starts when the host's tsync-host connects\nover vsock, and streams the VM's kernel trace to it.")
set(CPACK_DEBIAN_GUEST_PACKAGE_DEPENDS kmod)
file(GLOB CPACK_DEBIAN_GUEST_PACKAGE_CONTROL_EXTRA ${debian}/guest/*)

set(CPACK_DEBIAN_HOST_PACKAGE_NAME tsync-host)
set(CPACK_DEBIAN_HOST_DESCRIPTION
  "This is the program that records on the host, and that reads, analyses and\nexports recordings, with libtsync, its headers and the Python package.")
set(CPACK_DEBIAN_HOST_PACKAGE_SUGGESTS "python3-numpy, python3-pandas, trace-cmd")
file(GLOB CPACK_DEBIAN_HOST_PACKAGE_CONTROL_EXTRA ${debian}/host/*)
if(TARGET tsync_python)
  math(EXPR next_python "${TSYNC_PYTHON_MINOR} + 1")
  set(CPACK_DEBIAN_HOST_PACKAGE_DEPENDS "python3 (>= 3.${TSYNC_PYTHON_MINOR}~), python3 (<< 3.${next_python})")
endif()

# Debian's policy wants both of these files in every package.
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
foreach(side host guest)
  set(changelog ${PROJECT_BINARY_DIR}/debian-${side}/changelog)
  file(WRITE ${changelog} "tsync-${side} (${PROJECT_VERSION}) unstable; urgency=medium\n\n"
    "  * Release ${PROJECT_VERSION}.\n\n -- ${CPACK_PACKAGE_CONTACT}  ${now}\n")
  execute_process(COMMAND gzip -9nf ${changelog} COMMAND_ERROR_IS_FATAL ANY)
  install(FILES ${changelog}.gz ${debian}/copyright DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tsync-${side} COMPONENT ${side})
endforeach()

include(CPack)

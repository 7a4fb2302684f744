install(TARGETS tsync-host COMPONENT host)
install(FILES host/cli/completion.bash RENAME tsync-host
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT host)
install(DIRECTORY host/examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tsync-host COMPONENT host)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tsync-host COMPONENT host)
install(FILES README.md CHANGELOG.md host/export/page/d3-licence.txt DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tsync-host COMPONENT host)

install(FILES systemd/tsync-watch.service DESTINATION lib/systemd/system COMPONENT host)
install(FILES host/watch/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/tsync-host COMPONENT host)

install(TARGETS tsync-guest COMPONENT guest)
install(FILES systemd/tsync-guest.service systemd/tsync-guest.socket DESTINATION lib/systemd/system COMPONENT guest)
install(FILES systemd/user-stacks.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/tsync-guest COMPONENT guest)
# The agent always reads /etc, where only a package may put a file; any other prefix gets a sample.
if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
  install(FILES systemd/tsync-guest.conf DESTINATION /etc COMPONENT guest)
else()
  install(FILES systemd/tsync-guest.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tsync-guest COMPONENT guest)
endif()

# The pages are made from --help, which a cross-built program cannot be asked for.
add_custom_target(man ALL)
if(NOT CMAKE_CROSSCOMPILING AND NOT TSYNC_SANITIZE)
  foreach(side host guest)
    set(page ${PROJECT_BINARY_DIR}/tsync-${side}.1)
    add_custom_command(OUTPUT ${page}.gz
      COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:tsync-${side}> -DVERSION=${PROJECT_VERSION} -DPAGE=${page}
        -P ${PROJECT_SOURCE_DIR}/cmake/man_page.cmake
      COMMAND gzip -9nf ${page}
      DEPENDS tsync-${side} cmake/man_page.cmake)
    add_custom_target(man-${side} DEPENDS ${page}.gz)
    add_dependencies(man man-${side})
    install(FILES ${page}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT ${side})
  endforeach()
endif()

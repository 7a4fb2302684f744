install(TARGETS tsync-host COMPONENT host)
install(TARGETS tsync-guest COMPONENT guest)

configure_file(systemd/tsync-guest.service.in tsync-guest.service @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tsync-guest.service systemd/tsync-guest.socket
  DESTINATION ${TSYNC_UNIT_DIR} COMPONENT guest)
install(FILES systemd/tsync-guest.conf DESTINATION ${CMAKE_INSTALL_FULL_SYSCONFDIR} COMPONENT guest)

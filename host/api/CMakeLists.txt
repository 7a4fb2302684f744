file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tsync_api OBJECT ${sources})
target_include_directories(tsync_api PUBLIC include)
target_link_libraries(tsync_api PRIVATE tsync_session tsync_export)

if(TSYNC_STATIC)
  return()
endif()

add_library(tsync SHARED)
target_link_libraries(tsync PRIVATE tsync_api)
target_include_directories(tsync INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tsync INTERFACE cxx_std_20)
# It has threads and an exit handler, so dlclose must leave it loaded.
target_link_options(tsync PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(tsync PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(CMakePackageConfigHelpers)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tsync)
write_basic_package_version_file(tsync-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(tsync.pc.in tsync.pc @ONLY)

install(TARGETS tsync EXPORT tsync LIBRARY COMPONENT host)
install(DIRECTORY include/tsync TYPE INCLUDE COMPONENT host)
install(EXPORT tsync NAMESPACE tsync:: FILE tsync-config.cmake DESTINATION ${cmake_folder} COMPONENT host)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tsync-config-version.cmake DESTINATION ${cmake_folder} COMPONENT host)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tsync.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT host)

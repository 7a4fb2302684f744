find_package(GTest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp sim/*.cpp)
add_executable(tsync-tests ${unit_sources})
target_link_libraries(tsync-tests PRIVATE tsync_session tsync_export GTest::gtest_main)
target_compile_definitions(tsync-tests PRIVATE TSYNC_GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden")
target_compile_options(tsync-tests PRIVATE -O1)
add_test(NAME unit COMMAND tsync-tests)

add_executable(tsync-tile bench/tile.cpp)
target_link_libraries(tsync-tile PRIVATE tsync_tracedat)

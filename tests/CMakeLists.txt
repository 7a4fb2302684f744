find_package(GTest REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp sim/*.cpp)
add_executable(tsync-tests ${unit_sources})
target_link_libraries(tsync-tests PRIVATE tsync_api tsync_agent tsync_session tsync_export GTest::gtest_main)
target_compile_definitions(tsync-tests PRIVATE TSYNC_GOLDEN="${CMAKE_CURRENT_SOURCE_DIR}/golden")
target_compile_options(tsync-tests PRIVATE $<$<CONFIG:Release>:-O1>)
add_test(NAME unit COMMAND tsync-tests)

# These are for the lab alone.
add_executable(tsync-intruder lab/programs/intruder.cpp)
target_link_libraries(tsync-intruder PRIVATE tsync_session)
add_executable(tsync-zoo lab/programs/zoo.cpp)
target_link_libraries(tsync-zoo PRIVATE tsync_base)
add_executable(tsync-fake-agents lab/programs/fake_agents.cpp)
target_link_libraries(tsync-fake-agents PRIVATE tsync_link tsync_machine)

if(TARGET tsync)
  add_executable(tsync-session-tests lab/programs/session_test.cpp)
  target_link_libraries(tsync-session-tests PRIVATE tsync GTest::gtest_main)
  add_executable(tsync-start-latency bench/start_latency.cpp)
  target_link_libraries(tsync-start-latency PRIVATE tsync tsync_link)
endif()

add_executable(tsync-ways-to-read bench/ways_to_read.cpp)
target_link_libraries(tsync-ways-to-read PRIVATE tsync_ftrace)
add_executable(tsync-tile bench/tile.cpp)
target_link_libraries(tsync-tile PRIVATE tsync_tracedat)

if(TSYNC_SANITIZE MATCHES fuzzer)
  add_executable(tsync-fuzz fuzz/targets.cpp)
  target_link_libraries(tsync-fuzz PRIVATE tsync_session tsync_export -fsanitize=fuzzer)
endif()

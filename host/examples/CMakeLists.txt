# A project of its own, built against the installed library.
cmake_minimum_required(VERSION 3.22)
project(tsync_example CXX)

find_package(tsync REQUIRED)
add_executable(count_events count_events.cpp)
target_link_libraries(count_events PRIVATE tsync::tsync)

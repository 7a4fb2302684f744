tsync_library(agent tsync_ftrace tsync_link tsync_machine)

add_executable(tsync-guest app/main.cpp app/systemd.cpp)
target_link_libraries(tsync-guest PRIVATE tsync_agent CLI11::CLI11)

# One file for any guest: `cmake --build build --target tsync-guest-static`.
add_executable(tsync-guest-static EXCLUDE_FROM_ALL app/main.cpp app/systemd.cpp app/static_libraries.cpp)
set_target_properties(tsync-guest-static PROPERTIES UNITY_BUILD OFF)
target_include_directories(tsync-guest-static PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tsync-guest-static PRIVATE CLI11::CLI11 -static -s)
foreach(name agent ftrace link machine wire tracedat clock base)
  add_dependencies(tsync-guest-static tsync_${name})
  target_link_libraries(tsync-guest-static PRIVATE $<TARGET_FILE:tsync_${name}>)
endforeach()
target_link_libraries(tsync-guest-static PRIVATE tracefs traceevent seccomp zstd z)

tsync_library(agent tsync_ftrace tsync_link tsync_machine)

add_executable(tsync-guest app/main.cpp app/settings.cpp app/systemd.cpp)
target_link_libraries(tsync-guest PRIVATE tsync_agent CLI11::CLI11)



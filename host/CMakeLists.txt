tsync_library(vm tsync_tracedat nlohmann_json::nlohmann_json)
tsync_library(format tsync_tracedat PkgConfig::traceevent nlohmann_json::nlohmann_json)
tsync_library(timeline tsync_format)
tsync_library(model tsync_timeline)
tsync_library(sync tsync_model nlohmann_json::nlohmann_json)
tsync_library(spool tsync_sync nlohmann_json::nlohmann_json)
tsync_library(session tsync_spool tsync_vm tsync_ftrace tsync_link tsync_machine PkgConfig::bpf)
tsync_library(analysis tsync_model)
tsync_library(why tsync_analysis)
tsync_library(render tsync_why)
tsync_library(export tsync_sync tsync_render)

include(export/page/embed.cmake)
tsync_embed_page(${CMAKE_CURRENT_BINARY_DIR}/page_sources.cpp)
target_sources(tsync_export PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_sources.cpp)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(tsync-host ${cli_sources})
target_link_libraries(tsync-host PRIVATE tsync_session tsync_export CLI11::CLI11)

add_subdirectory(api)
if(TSYNC_PYTHON)
  add_subdirectory(python)
endif()

# Each event passes through dozens of small functions in these, which -O2 leaves as calls.
foreach(folder model analysis why)
  target_compile_options(tsync_${folder} PRIVATE $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-O3>)
endforeach()

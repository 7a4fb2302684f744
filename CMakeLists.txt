cmake_minimum_required(VERSION 3.22)

file(STRINGS common/base/version.h version_line REGEX "kRelease")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(tsync VERSION ${version} LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ON)
option(TSYNC_WERROR "Treat compiler warnings as errors" OFF)
option(TSYNC_STATIC_AGENT "Also build the agent as one static file" OFF)
set(TSYNC_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")
set(TSYNC_PYTHON AUTO CACHE STRING "Build the Python package: ON, OFF, or AUTO if its packages are there")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The folders' libraries also go into libtsync, which exports its public API alone.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Headers take most of the time of the compiler and of clang-tidy, so each folder is one unit.
option(CMAKE_UNITY_BUILD "Compile each folder's files together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Structs are filled by designated initialisers that leave members at their defaults.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fstack-protector-strong)
# GCC 12 warns falsely about std::string's operator+ (GCC bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
add_link_options(LINKER:-z,relro,-z,now)
if(TSYNC_SANITIZE)
  add_compile_options(-fsanitize=${TSYNC_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_compile_options(-fno-sanitize=vptr) # that check makes a pipe, which a confined child may not
  add_link_options(-fsanitize=${TSYNC_SANITIZE})
endif()
if(TSYNC_WERROR)
  add_compile_options(-Werror)
endif()

include(CheckPIESupported)
check_pie_supported()
include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(bpf REQUIRED IMPORTED_TARGET libbpf)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(traceevent REQUIRED IMPORTED_TARGET libtraceevent)
pkg_check_modules(tracefs REQUIRED IMPORTED_TARGET libtracefs>=1.6)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

# One library for each folder, named after it; the rest of the arguments are what it may use.
function(tsync_library folder)
  get_filename_component(name ${folder} NAME)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(tsync_${name} STATIC ${sources})
  target_include_directories(tsync_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(tsync_${name} PUBLIC ${ARGN})
endfunction()

add_subdirectory(common)
add_subdirectory(proto)
add_subdirectory(guest)
add_subdirectory(host)

include(cmake/install.cmake)
include(cmake/packages.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

cmake_minimum_required(VERSION 3.25)
project(cswbuild VERSION 0.1.0 LANGUAGES NONE
        DESCRIPTION "Build a Cerebras worker image from a Python venv")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(BUILD_TESTING "Build the tests" ON)

include(cmake/Dependencies.cmake)
include(cmake/Folders.cmake)

# Each line is one folder and what it may use. ARCHITECTURE.md says what each is for.
cswbuild_library(support LINKS PkgConfig::archive PkgConfig::crypto PkgConfig::curl PkgConfig::isal PkgConfig::xxhash)
cswbuild_library(pyspec USES support LINKS PkgConfig::xxhash)
cswbuild_library(scanner USES pyspec)
cswbuild_embed(scanner probe.py)
cswbuild_library(resolver USES scanner)
target_include_directories(cswbuild_resolver SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
cswbuild_library(registry USES support)
cswbuild_library(imagebuild USES resolver registry LINKS PkgConfig::isal PkgConfig::zstd PkgConfig::elf)
cswbuild_embed(imagebuild bytecode/compile_sources.py)
cswbuild_embed(imagebuild contents/site_hook.py)
cswbuild_embed(imagebuild host/built_in_paths.py)
cswbuild_library(cluster USES scanner LINKS PkgConfig::yaml PkgConfig::crypto)
foreach(module start flag client debug_args look hook delivery adapter startup answer)
  cswbuild_embed(cluster job/python/${module}.py)
endforeach()
foreach(module __init__ loaders processes measure)
  cswbuild_embed(cluster loader/program/${module}.py)
endforeach()
cswbuild_library(export USES imagebuild)
cswbuild_embed(export dir/sitecustomize.py)
cswbuild_library(explain USES imagebuild)
cswbuild_library(cli USES export explain cluster LINKS CLI11::CLI11)
cswbuild_embed(cli completion.sh)

add_executable(cswbuild cli/main.cpp)
target_link_libraries(cswbuild PRIVATE cswbuild_cli)

include(cmake/Install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

cmake_minimum_required(VERSION 3.25)
project(cswbuild VERSION 0.3.0 LANGUAGES NONE
        DESCRIPTION "Build a Cerebras worker image from a Python venv")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(BUILD_TESTING "Build the tests" ON)

include(cmake/Dependencies.cmake)
include(cmake/Folders.cmake)
include(cmake/Interposer.cmake)

# Each line is one folder and what it may use. ARCHITECTURE.md says what each is for.
cswbuild_library(support LINKS PkgConfig::archive PkgConfig::crypto PkgConfig::curl PkgConfig::isal PkgConfig::xxhash
                 PkgConfig::yaml PkgConfig::zstd)
cswbuild_library(pyspec USES support LINKS PkgConfig::xxhash)
cswbuild_library(scanner USES pyspec)
cswbuild_library(resolver USES scanner)
cswbuild_library(registry USES support)
cswbuild_library(elf USES support LINKS PkgConfig::elf)
cswbuild_library(contents USES resolver elf LINKS PkgConfig::zstd)
cswbuild_library(base USES contents registry LINKS PkgConfig::zstd)
cswbuild_library(additions USES base)
cswbuild_library(check USES base)
cswbuild_library(imagebuild USES base)
cswbuild_library(export USES imagebuild LINKS PkgConfig::isal)
cswbuild_library(explain USES imagebuild)
cswbuild_library(history USES registry)
cswbuild_library(cluster USES scanner LINKS PkgConfig::crypto)
cswbuild_library(worker USES cluster LINKS interposer_library)
cswbuild_library(pipeline USES additions check export explain history worker)
cswbuild_library(cli USES pipeline)

add_executable(cswbuild cli/main.cpp)
target_link_libraries(cswbuild PRIVATE cswbuild_cli ${CMAKE_DL_LIBS})

add_executable(build_image EXCLUDE_FROM_ALL examples/library/build_image.cpp)
target_link_libraries(build_image PRIVATE cswbuild_pipeline)

include(cmake/Install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

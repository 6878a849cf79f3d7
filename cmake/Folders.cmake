# Designated initialisers leave the other members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)

# Cached results are kept under the program's build id.
add_link_options(-Wl,--build-id)

# In a unity build a folder is one unit: the compiler and clang-tidy read the library headers once, not once a file.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

option(CSWBUILD_PRECOMPILE "Precompile the libraries' headers, which makes a build file by file several times quicker" OFF)

# The first target of a `group` makes the header, and the others share it. None of the project's own headers is in it.
function(cswbuild_precompile target group)
  get_property(first GLOBAL PROPERTY CSWBUILD_PRECOMPILED_${group})
  if(CSWBUILD_PRECOMPILE AND first)
    target_precompile_headers(${target} REUSE_FROM ${first})
  elseif(CSWBUILD_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE <filesystem> <fmt/core.h> <functional> <future> <nlohmann/json.hpp> ${ARGN})
    set_property(GLOBAL PROPERTY CSWBUILD_PRECOMPILED_${group} ${target})
  endif()
endfunction()

# Makes the library of one folder. Its include path holds only itself and the folders that it USES,
# so an include across the architecture does not compile.
function(cswbuild_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")

  set(view ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${view}/${folder} SYMBOLIC)

  list(TRANSFORM arg_USES PREPEND cswbuild_)
  add_library(cswbuild_${folder} STATIC ${sources})
  set_target_properties(cswbuild_${folder} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(cswbuild_${folder} PUBLIC ${view})
  target_compile_definitions(cswbuild_${folder} PRIVATE CSWBUILD_VERSION="${PROJECT_VERSION}")
  target_link_libraries(cswbuild_${folder}
    PUBLIC ${arg_USES} fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
    PRIVATE ${arg_LINKS})
  set_property(GLOBAL APPEND PROPERTY CSWBUILD_FOLDERS ${folder})
  cswbuild_precompile(cswbuild_${folder} libraries)

  file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/${folder} ${folder}/*.py ${folder}/*.sh)
  foreach(script IN LISTS scripts)
    cswbuild_embed(${folder} ${script})
  endforeach()
endfunction()

# Makes the text of a file available to a folder as `#include "embedded/<name>.inc"`: one raw string literal.
function(cswbuild_embed folder name)
  set(source ${PROJECT_SOURCE_DIR}/${folder}/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/${folder}/embedded/${name}.inc
       CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
endfunction()

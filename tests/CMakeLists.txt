find_package(GTest REQUIRED)

# The tests themselves gain nothing from optimisation, and compile several times faster without it.
add_compile_options(-O0)
add_compile_definitions(CSWBUILD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_custom_target(unit_tests)
get_property(folders GLOBAL PROPERTY CSWBUILD_FOLDERS)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_include_directories(${folder}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/fixtures)
    target_link_libraries(${folder}_test PRIVATE cswbuild_${folder} GTest::gmock GTest::gtest_main)
    cswbuild_precompile(${folder}_test tests <gmock/gmock.h>)
    add_dependencies(unit_tests ${folder}_test)
    add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
    set_tests_properties(${folder} PROPERTIES LABELS unit)
  endif()
endforeach()

# These two are for clang-tidy alone, and are never built. It spends seconds on the libraries' headers in every unit,
# so it gets a few large ones.
list(TRANSFORM folders REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/*.cpp" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(program_to_lint OBJECT EXCLUDE_FROM_ALL ${sources})
file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp fuzz/*targets.cpp)
add_library(tests_to_lint OBJECT EXCLUDE_FROM_ALL ${sources})
foreach(target program_to_lint tests_to_lint)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 100)
  target_include_directories(${target} PRIVATE fixtures)
  target_compile_definitions(${target} PRIVATE CSWBUILD_FUZZ_DIR="" CSWBUILD_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${target} PRIVATE cswbuild_cli GTest::gmock)
endforeach()

# It checks each program's own file alone, and must find that file's flags under its own name.
set_target_properties(cswbuild build_image PROPERTIES UNITY_BUILD OFF)

# Every tests/**/test_*.py but the trials. Programs that those tests call are in this folder of the build.
add_test(NAME e2e COMMAND ${PROJECT_SOURCE_DIR}/scripts/pytest --quiet --numprocesses=auto --maxprocesses=8 --dist=loadfile
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(e2e PROPERTIES LABELS e2e ENVIRONMENT CSWBUILD_TEST_BIN=$<TARGET_FILE:cswbuild>)

# Answers the questions of pyspec/test_against_python.py.
add_executable(pyspec_probe pyspec/probe.cpp)
target_link_libraries(pyspec_probe PRIVATE cswbuild_pyspec)
set_target_properties(pyspec_probe PROPERTIES UNITY_BUILD OFF)

# e2e/test_library.py runs it.
set_target_properties(build_image PROPERTIES EXCLUDE_FROM_ALL OFF RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_subdirectory(fuzz)

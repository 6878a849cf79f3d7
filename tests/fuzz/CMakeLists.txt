option(CSWBUILD_FUZZER "Build the libFuzzer program, which needs Clang" OFF)

file(GLOB targets CONFIGURE_DEPENDS *targets.cpp)
add_library(fuzz_targets STATIC ${targets})
target_include_directories(fuzz_targets PRIVATE ../fixtures)
target_link_libraries(fuzz_targets PUBLIC cswbuild_cli)

add_executable(fuzz_test replay_test.cpp)
target_compile_definitions(fuzz_test PRIVATE CSWBUILD_FUZZ_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(fuzz_test PRIVATE fuzz_targets GTest::gtest_main)
add_dependencies(unit_tests fuzz_test)
add_test(NAME fuzz COMMAND fuzz_test --gtest_brief=1)
set_tests_properties(fuzz PROPERTIES LABELS unit)

if(CSWBUILD_FUZZER)
  add_executable(fuzzer fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

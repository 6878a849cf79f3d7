# The library that a rehearsal preloads into the user's programs. cswbuild is one file, so it carries the library's bytes.

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${library} bytes HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" bytes "${bytes}")
  file(WRITE ${source} "#include <string_view>\nnamespace cswbuild::worker {\nusing namespace std::literals;\n"
                       "std::string_view interposer_library() { return \"${bytes}\"sv; }\n}\n")
  return()
endif()

# Whatever the build's own options, it must need nothing but the C library.
add_library(interposer MODULE interposer/interposer.cpp)
set_target_properties(interposer PROPERTIES UNITY_BUILD OFF)
# With `-O2`, the headers of glibc before 2.33 would define `stat` themselves.
target_compile_options(interposer PRIVATE -Os -fno-exceptions -fno-sanitize=all -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
target_link_options(interposer PRIVATE -fno-sanitize=all -s -Wl,--as-needed)
target_link_libraries(interposer PRIVATE ${CMAKE_DL_LIBS})

set(source ${PROJECT_BINARY_DIR}/interposer_library.cpp)
add_custom_command(OUTPUT ${source}
                   COMMAND ${CMAKE_COMMAND} -Dlibrary=$<TARGET_FILE:interposer> -Dsource=${source} -P ${CMAKE_CURRENT_LIST_FILE}
                   DEPENDS interposer ${CMAKE_CURRENT_LIST_FILE}
                   VERBATIM)
add_library(interposer_library STATIC ${source})
target_compile_options(interposer_library PRIVATE -Wno-overlength-strings)

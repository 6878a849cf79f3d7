# Finds the compiler and the libraries, or stops with one message that names all that is missing.

function(cswbuild_stop_without)
  list(JOIN ARGN "\n   " missing)
  message(FATAL_ERROR
    " cswbuild cannot be built from source here. This machine lacks:\n   ${missing}\n"
    " Install the portable wheel or tarball instead: they need no compiler and no library.\n"
    " Or, on Debian 12, run `scripts/install-packages build` in a checkout. docs/install.md has both ways.")
endfunction()

set(compiler "a C++20 compiler: GCC 12 or Clang 16, or later (`CXX` names one)")
if(NOT CMAKE_CXX_COMPILER)
  include(CheckLanguage)
  check_language(CXX)
  set(found ${CMAKE_CXX_COMPILER})
  # The check forgets any options in `CXX`, so its answer is not kept.
  unset(CMAKE_CXX_COMPILER CACHE)
  unset(CMAKE_CXX_COMPILER)
  if(NOT found)
    cswbuild_stop_without("${compiler}")
  endif()
endif()
enable_language(CXX)

set(missing)
set(oldest_GNU 12)
set(oldest_Clang 16)
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS "${oldest_${CMAKE_CXX_COMPILER_ID}}")
  list(APPEND missing "${compiler}, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

macro(cswbuild_package name oldest)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND OR ${name}_VERSION VERSION_LESS ${oldest})
    list(APPEND missing "${name} >= ${oldest}")
  endif()
endmacro()

# Makes the target PkgConfig::<name>.
macro(cswbuild_module name module)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET "${module}")
  if(NOT ${name}_FOUND)
    list(APPEND missing "${module}")
  endif()
endmacro()

find_package(Threads REQUIRED)
cswbuild_package(fmt 9)
cswbuild_package(nlohmann_json 3.11)

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  cswbuild_stop_without(${missing} "pkg-config, which finds the other libraries")
endif()
cswbuild_module(archive libarchive)
cswbuild_module(crypto "libcrypto >= 3")
cswbuild_module(curl "libcurl >= 7.87")
cswbuild_module(elf libelf)
cswbuild_module(isal libisal)
cswbuild_module(xxhash "libxxhash >= 0.8")
cswbuild_module(yaml yaml-cpp)
cswbuild_module(zstd libzstd)
if(missing)
  cswbuild_stop_without(${missing})
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

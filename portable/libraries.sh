# shellcheck shell=bash
# The compiler, the static libraries and the bubblewrap of the portable program. scripts/build-portable sources this.

: "${root:?}" "${work:?}"
toolchain=$work/toolchain
libraries=$work/libraries
sources=$work/sources
bubblewrap=$libraries/bin/bwrap

pins() { grep -v '^#' "$root/portable/$1.txt"; }

# usage: once STAMP INPUTS COMMAND...
# Runs COMMAND unless it has succeeded with these INPUTS. Its output is shown only if it fails.
once() {
  local log=$work/logs/${1##*.}.log status
  [[ ! -e $1 || $(<"$1") != "$2" ]] || return 0
  say "making ${1##*.}"
  rm -f "$1"
  mkdir -p "$work/logs"
  set +e # `||` would turn `set -e` off within COMMAND.
  (set -e && "${@:3}") >"$log" 2>&1
  status=$?
  set -e
  ((status == 0)) || fail "could not make ${1##*.}; $log ends:"$'\n'"$(tail -n 20 "$log")"
  printf '%s' "$2" >"$1"
}

conda_create() {
  rm -rf "$1"
  MAMBA_ROOT_PREFIX=$work/mamba micromamba create --yes --prefix "$1" --override-channels --channel conda-forge \
    --file "$root/portable/$2.txt" "${@:3}"
}

make_toolchain() {
  conda_create "$toolchain" toolchain
  # This compiler would have every program look for libraries in the compiler's own folder.
  sed -i -E 's/%\{!static: ?-rpath [^}]*\}//g' "$toolchain"/lib/gcc/*/*/specs
}

# OpenSSL reads settings and loads modules from below its prefix. On a shared node anyone may be able to make the
# folder that it was built in, so its prefix becomes one that only root could make.
make_conda_libraries() {
  conda_create "$libraries" conda-libraries --no-deps --relocate-prefix /nonexistent
  rm -rf "$libraries"/lib/*.so* "$libraries"/lib/cmake/{OpenSSL,zstd}
  sed -i "s|/nonexistent|$libraries|" "$libraries"/lib/pkgconfig/*.pc
}

use_toolchain() {
  local prefix=$toolchain/bin/x86_64-conda-linux-gnu
  export CC=$prefix-gcc CXX=$prefix-g++ AR=$prefix-ar RANLIB=$prefix-ranlib M4=$toolchain/bin/m4
  export CFLAGS="-O2 -fPIE -fstack-protector-strong -D_FORTIFY_SOURCE=2 -ffunction-sections -fdata-sections"
  CFLAGS+=" -ffile-prefix-map=$root=. -ffile-prefix-map=$work=."
  export CXXFLAGS=$CFLAGS
  export LDFLAGS="-pie -static-libstdc++ -static-libgcc -Wl,--gc-sections,--as-needed,-z,relro,-z,now,-z,noexecstack"
  export CMAKE_TOOLCHAIN_FILE=$root/portable/toolchain.cmake PORTABLE_LIBRARIES=$libraries
  export PKG_CONFIG_LIBDIR=$libraries/lib/pkgconfig
  unset PKG_CONFIG_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_RUN_PATH CPPFLAGS CMAKE_PREFIX_PATH
}

# apt with source lists of its own: it needs no root, and changes nothing on the machine.
source_apt() {
  "$1" -o Dir::State::Lists="$work/apt/lists" -o Dir::Cache="$work/apt/cache" -o APT::Sandbox::User="$(id -un)" \
    -o Dir::Etc::SourceList="$work/apt/sources.list" -o Dir::Etc::SourceParts="$work/apt/none" "${@:2}"
}

refresh_source_lists() {
  mkdir -p "$work"/apt/{lists/partial,cache,none}
  debian_mirrors | sed 's/^deb /deb-src /' >"$work/apt/sources.list"
  [[ -s $work/apt/sources.list ]] || fail "apt knows no mirror of Debian 12; on Debian 12, run \`apt-get update\`"
  source_apt apt-get -qq --error-on=any update
}

# usage: newest_revision NAME UPSTREAM_VERSION
newest_revision() {
  source_apt apt-cache showsrc --only-source "$1" | sed -nE "s/^Version: ($2[-+].*)/\1/p" | sort -V | tail -n 1
}

# usage: describe_library NAME LINKER_OPTIONS, in its source tree
describe_library() {
  printf 'Name: %s\nDescription:\nVersion: %s\nCflags: -I%s/include\nLibs: -L%s/lib %s\n' \
    "$1" "$(dpkg-parsechangelog --show-field Version)" "$libraries" "$libraries" "$2" >"$libraries/lib/pkgconfig/$1.pc"
}

cmake_install() {
  cmake -G Ninja -B objects -DCMAKE_BUILD_TYPE=MinSizeRel -DCMAKE_{C,CXX}_FLAGS_MINSIZEREL=-DNDEBUG \
    -DCMAKE_INSTALL_PREFIX="$libraries" -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "$@"
  cmake --build objects --parallel "$(nproc)" --target install
}

# With nasm, ISA-L holds code for each x86 generation and picks among them at run time.
build_libisal() {
  make -j "$(nproc)" -f Makefile.unx lib units="igzip crc" CC="$CC $CFLAGS" AS="$toolchain/bin/nasm" DEBUG= DEBUG_nasm=
  install -m 644 bin/isa-l.a "$libraries/lib/libisal.a"
  install -D -m 644 -t "$libraries/include/isa-l" include/*.h
  describe_library libisal -lisal
}

build_elfutils() {
  ./configure --disable-{nls,debuginfod,libdebuginfod,demangler,dependency-tracking} --without-{bzlib,lzma,zstd} \
    CPPFLAGS="-I$libraries/include" LDFLAGS="-L$libraries/lib"
  make -j "$(nproc)" -C libelf libelf.a
  install -m 644 libelf/libelf.a "$libraries/lib"
  install -m 644 libelf/{libelf,gelf,elf}.h "$libraries/include" # An old glibc's elf.h lacks the newer machines.
  describe_library libelf "-lelf -lz"
}

# It gets no certificate paths: support/http/roots.cpp finds those of the machine that it runs on.
build_curl() {
  cmake_install -DBUILD_CURL_EXE=OFF -DHTTP_ONLY=ON -DCURL_USE_OPENSSL=ON -DCURL_CA_{BUNDLE,PATH}=none \
    -D{USE_LIBIDN2,CURL_USE_LIBPSL,CURL_USE_LIBSSH2,ENABLE_MANUAL,PICKY_COMPILER}=OFF \
    -DCURL_DISABLE_{ALTSVC,COOKIES,DOH,HSTS,NETRC,NTLM}=ON
  describe_library libcurl "-lcurl -lssl -lcrypto -lz"
}

# A member of a wheel may be packed with any method that Python's `zipfile` reads.
build_libarchive() {
  cmake_install -DENABLE_{ZLIB,BZip2,LZMA,ZSTD}=ON -DICONV_INCLUDE_DIR="$("$CC" -print-sysroot)/usr/include" \
    -DENABLE_{OPENSSL,LIBB2,LZ4,LIBXML2,EXPAT,PCREPOSIX,ACL,XATTR,TAR,CPIO,CAT,TEST,WERROR}=OFF
  # It builds without whatever it does not find, and says nothing.
  for feature in ICONV LIBZ LIBBZ2 LIBLZMA LIBZSTD; do grep "^#define HAVE_$feature 1" objects/config.h; done
  rm -f "$libraries"/lib/libarchive.so*
  describe_library libarchive "-larchive -lz -lbz2 -llzma -lzstd"
}

build_fmtlib() { cmake_install -DFMT_{TEST,DOC}=OFF; }

build_libcap2() {
  make -C libcap libcap.a CC="$CC" AR="$AR" RANLIB="$RANLIB" CFLAGS="$CFLAGS" SHARED=no USE_GPERF=no
  install -m 644 libcap/libcap.a "$libraries/lib"
  install -D -m 644 -t "$libraries/include/sys" libcap/include/sys/capability.h
  install -D -m 644 -t "$libraries/include/linux" libcap/include/uapi/linux/capability.h
  describe_library libcap -lcap
}

# This one is a program of its own. The old glibc's headers lack the number of `openat2`, with which it keeps a path
# from leading out of the sandbox. On a kernel that lacks the call, it does that work itself.
build_bubblewrap() {
  CFLAGS+=" -D__NR_openat2=437" meson setup objects --buildtype=plain --auto-features=disabled --prefix="$libraries" \
    -Dtests=false -D{bash,zsh}_completion=disabled
  meson install -C objects
  "$toolchain/bin/x86_64-conda-linux-gnu-strip" "$bubblewrap"
}

# usage: make_debian_library NAME VERSION
make_debian_library() {
  rm -rf "${sources:?}/$1"
  mkdir -p "$sources/$1"
  cd "$sources/$1" || return
  source_apt apt-get -qq source --download-only --only-source "$1=$2"
  dpkg-source --no-check --extract ./*.dsc tree # apt has checked it against the mirror's signed list.
  cd tree || return
  "build_$1"
}

make_libraries() {
  local pin name revision common
  common=$(pins toolchain && declare -f make_toolchain)
  once "$toolchain/.toolchain" "$common" make_toolchain
  once "$libraries/.conda-libraries" "$(pins conda-libraries && declare -f make_conda_libraries)" make_conda_libraries
  use_toolchain
  common+=$CFLAGS$(declare -f cmake_install describe_library)$(<"$CMAKE_TOOLCHAIN_FILE")

  refresh_source_lists
  for pin in $(pins debian-libraries); do
    name=${pin%=*}
    revision=$(newest_revision "$name" "${pin#*=}")
    [[ -n $revision ]] || fail "Debian 12 has no source of $pin; correct portable/debian-libraries.txt"
    once "$libraries/.$name" "$revision$common$(declare -f "build_$name")" make_debian_library "$name" "$revision"
  done
}

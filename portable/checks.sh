# shellcheck shell=bash
# What makes a program portable. scripts/build-portable sources this.

: "${root:?}" "${work:?}" "${glibc:?}"

check_needs() {
  local dynamic others newest
  dynamic=$(readelf --dynamic "$1")
  others=$(sed -nE 's/.*\(NEEDED\).*\[(.*)\]/\1/p' <<<"$dynamic" |
    sed -E '/^(lib(c|m|dl|rt|pthread)|ld-linux-x86-64)\.so\.[0-9]$/d')
  [[ -z $others ]] || fail "$1 needs more than glibc: $others"
  [[ ! $dynamic =~ RPATH|RUNPATH ]] || fail "$1 looks for libraries in a folder of its own"
  newest=$(readelf --version-info "$1" | grep -oE 'GLIBC_[A-Z0-9._]+' | sort -V | tail -n 1)
  printf '%s\n' "$newest" "GLIBC_$glibc" | sort -V --check=quiet || fail "$1 needs $newest, not glibc $glibc or older"
}

check_paths() {
  local text
  text=$(strings -a "$1")
  ! grep -F -e "$root/" -e "$work/" -e _placehold_placehold <<<"$text" || fail "$1 holds these paths of a build machine"
}

check_openssl_paths() {
  local text folder
  text=$(strings -a "$1")
  for folder in ssl lib/ossl-modules lib/engines-3; do
    grep -qxF "/nonexistent/$folder" <<<"$text" || fail "the OpenSSL in $1 does not have \`$folder\` in /nonexistent"
  done
}

# A rehearsal discards the loader's writes with `--overlay`, which bubblewrap has had since version 0.11.
check_bubblewrap() {
  check_needs "$1"
  check_paths "$1"
  [[ $("$1" --help) == *--tmp-overlay* ]] || fail "$1 does not run, or has no overlays"
}

# A library that finds no assembler builds all the same, and is several times slower.
check_vector_code() {
  local symbols symbol
  symbols=$(nm --format=just-symbols "$1")
  for symbol in encode_deflate_icf_{base,04,06} crc32_gzip_refl_{base,by8} sha256_block_data_order_{shaext,avx2}; do
    grep -qx "$symbol" <<<"$symbols" || fail "$1 lacks $symbol, so it is not made for every processor"
  done
}

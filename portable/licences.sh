# shellcheck shell=bash
# The licences of all that the portable program holds, from the packages themselves. scripts/build-portable sources this.

: "${work:?}" "${toolchain:?}" "${libraries:?}" "${sources:?}"
licences=$work/licences

# usage: conda_licences PREFIX NAME
conda_licences() {
  local record=("$1/conda-meta/$2"-[0-9]*.json) package
  package=$(sed -nE 's/^ *"extracted_package_dir": "(.*)",?$/\1/p' "${record[0]}")
  [[ -d $package/info/licenses ]] || fail "conda-forge's package of $2 holds no licence; see $package"
  cp -r "$package/info/licenses" "$licences/$2"
  echo "  $(basename "${record[0]}" .json), from conda-forge"
}

debian_licences() {
  local tree=$sources/$1/tree described=("$sources/$1"/*.dsc)
  install -D -m 644 -t "$licences/$1" "$tree/debian/copyright"
  find "$tree" -maxdepth 1 -type f \( -name 'COPYING*' -o -iname 'LICENSE*' \) -exec cp -t "$licences/$1" {} +
  echo "  $(basename "${described[0]}" .dsc), from Debian"
}

gather_licences() {
  local pin
  rm -rf "$licences"
  mkdir "$licences"
  {
    echo "This build of cswbuild holds code from these packages. The folder of each has its terms."
    echo
    for pin in $(pins debian-libraries); do debian_licences "${pin%=*}"; done
    for pin in $(pins conda-libraries); do conda_licences "$libraries" "${pin%=*}"; done
    install -D -m 644 -t "$licences/gcc" "$toolchain"/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION \
      /usr/share/common-licenses/GPL-3
    cat <<EOF
  libstdc++ and libgcc of gcc $("$CXX" -dumpfullversion), from conda-forge

Of elfutils it holds libelf alone, under the GNU Lesser General Public License, version 3 or later:
see elfutils/COPYING-LGPLV3 and elfutils/COPYING. You may change libelf, link cswbuild with your version, and
reverse-engineer the result to debug it. The sources of both come with this release, as cswbuild-*-libelf-source.tar
and the source distribution of cswbuild, in which docs/install.md says how to build it.

bubblewrap is a separate program, libexec/cswbuild/bwrap, which holds libcap. It is under the GNU Lesser General Public
License, version 2.1 or later: see bubblewrap/COPYING. You may replace it with a build of your own. The sources of both
come with this release as cswbuild-*-bubblewrap-source.tar, and portable/libraries.sh in the source distribution of
cswbuild is the script that built it.
EOF
  } >"$licences/README"
}

#include "base/host/tools.h"

#include <vector>

#include "support/text/text.h"

namespace cswbuild::base {

std::span<const std::string_view> everyday_programs() {
  static const std::vector<std::string_view> names = split(
      "[ arch awk b2sum base32 base64 basename bash bunzip2 bzcat bzip2 cat chgrp chmod chown cksum cmp comm cp csplit "
      "cut date dd df diff dirname du echo egrep expand expr false fgrep find flock fmt fold getconf getent getopt "
      "grep groups gunzip gzip head hostname iconv id install join kill ldd ln locale ls lscpu md5sum mkdir mkfifo "
      "mktemp mv nice nl nohup nproc numfmt od paste printenv printf ps pwd readlink realpath rev rm rmdir sed seq "
      "setsid sha1sum sha256sum sha512sum shuf sleep sort split stat stty sync tac tail tar taskset tee test timeout "
      "touch tr true truncate tty uname uniq unlink unxz unzip unzstd wc which whoami xargs xz xzcat yes zcat zstd "
      "zstdcat",
      " ");
  return names;
}

std::span<const std::string_view> everyday_files() {
  static const std::vector<std::string_view> paths{
      "/etc/mime.types",  // `mimetypes`.
      "/etc/os-release",  // `platform`.
      "/etc/protocols",   // `socket`, with the next.
      "/etc/services",
      "/etc/shells",
      "/lib/terminfo/d/dumb",  // `curses` and `readline`, in either of two places.
      "/lib/terminfo/v/vt100",
      "/lib/terminfo/x/xterm",
      "/lib/terminfo/x/xterm-256color",
      "/usr/share/terminfo/d/dumb",
      "/usr/share/terminfo/v/vt100",
      "/usr/share/terminfo/x/xterm",
      "/usr/share/terminfo/x/xterm-256color",
      "/usr/share/locale/locale.alias"};
  return paths;
}

}  // namespace cswbuild::base

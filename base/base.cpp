#include "base/base.h"

#include <fmt/core.h>

namespace cswbuild::base {

contents::BasePython python_or_placeholder(const BaseFacts& base, pyspec::MinorVersion version) {
  return base.python.value_or(
      contents::BasePython{.executable = "/usr/local/bin/python" + version.text(),
                           .site_folder = fmt::format("/usr/local/lib/python{}/site-packages", version.text())});
}

}  // namespace cswbuild::base

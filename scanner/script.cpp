#include "scanner/script.h"

#include <fmt/core.h>

namespace cswbuild::scanner {

std::optional<pyspec::Shebang> read_script(const Environment& environment, const TreeFile& file, Memo& memo) {
  constexpr std::uint64_t script_size_limit = 64 * MiB;
  if (file.stat.kind != FileKind::regular || !file.path.starts_with("bin/") || file.stat.size > script_size_limit) {
    return std::nullopt;
  }
  const Entry entry = environment.entry(file);
  return pyspec::parse_shebang(memo.get(entry.fingerprint.with("script-1"), [&] {
    const auto reader = entry.open();
    return read_some(*reader, 2) == "#!" ? "#!" + read_all(*reader, script_size_limit, entry.host_path) : "";
  }));
}

std::string with_interpreter(const pyspec::Shebang& script, std::string_view interpreter) {
  return fmt::format("#!{}{}{}\n{}", interpreter, script.arguments.empty() ? "" : " ", script.arguments, script.body);
}

}  // namespace cswbuild::scanner

#include "pyspec/startup.h"

#include <fmt/core.h>

#include "support/text/text.h"

namespace cswbuild::pyspec {

std::map<std::string, std::string> start_files(std::string_view name, std::string_view text, MinorVersion python) {
  if (python < MinorVersion{3, 15}) {
    return {};
  }
  const std::string_view stem = name.substr(0, name.rfind('.'));
  const std::string module = "_start_" + replace_all(stem, "-", "_");
  std::string source = "def start():\n";
  for (const std::string_view line : lines(text)) {
    source += line.starts_with("import ") ? fmt::format("    {}\n", line) : "";
  }
  return {{fmt::format("{}.start", stem), module + ":start\n"}, {module + ".py", source}};
}

}  // namespace cswbuild::pyspec

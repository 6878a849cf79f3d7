#include "resolver/settings/pip_default.h"

#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

constexpr const char* pip_default_source =
#include "embedded/settings/pip_default.py.inc"
    ;

std::optional<std::string> default_index_of(const fs::path& python, const scanner::Environment& environment,
                                            Memo& memo) {
  Command command{python, "-I", "-S", "-B", "-c", pip_default_source};
  Fingerprint key = Fingerprint::of_file(python.native(), stat_file(python).value_or(FileStat()));
  for (const std::string& folder : environment.site_folders) {
    const fs::path module = environment.root / folder / "pip/_internal/models/index.py";
    key = key.with(Fingerprint::of_file(module.native(), stat_file(module).value_or(FileStat())));
    command.push_back(environment.root / folder);
  }
  std::optional<std::string> fresh;
  const auto ask = [&] {
    if (!fresh && !python.empty()) {
      fresh = run(command, {}, std::chrono::seconds(10)).output;
    }
    // That there is none is not remembered: pip may yet be installed.
    return fresh && !fresh->empty() ? *fresh : throw Error(Failure::unfinished, "there is no pip");
  };
  try {
    const auto first = memo.get<std::string>("pip-default-index", key, ask);
    const std::string source = first.substr(first.find(' ') + 1);
    key = key.with(Fingerprint::of_file(source, stat_file(source).value_or(FileStat())));
    const auto answer = memo.get<std::string>("pip-default-index", key, ask);
    return answer.substr(0, answer.find(' '));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<std::string> pip_default_index(const scanner::Environment& environment,
                                             const scanner::Interpreter& interpreter, Memo& memo) {
  auto index = default_index_of(interpreter.executable, environment, memo);
  return index ? index : default_index_of(find_program("python3").value_or(""), environment, memo);
}

}  // namespace cswbuild::resolver

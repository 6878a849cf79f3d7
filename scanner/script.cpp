#include "scanner/script.h"

#include <fmt/core.h>

#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

/// pip puts a venv's path in the `#!` line of a wheel's own scripts as it is, spaces and all.
void rejoin_interpreter(std::string_view text, pyspec::Shebang& script) {
  const std::string_view line = text.substr(2, text.find('\n') - 2);
  const std::size_t python = line.rfind("/bin/python");
  if (python != line.npos && contains(script.arguments, "/bin/python") && !script.arguments.starts_with('-') &&
      !script.interpreter.ends_with("/env")) {
    const std::size_t end = std::min(line.find_first_of(" \t\r", python), line.size());
    script.interpreter = trim(line.substr(0, end));
    script.arguments = trim(line.substr(end));
  }
}

/// `pip install --target` makes a `bin` wherever it installs.
bool is_in_a_bin(const TreeFile& file) {
  return file.path.starts_with("bin/") || ((file.stat.mode & 0100) != 0 && name_of(parent_of(file.path)) == "bin");
}

}  // namespace

std::optional<pyspec::Shebang> read_script(const Environment& environment, const TreeFile& file, Memo& memo) {
  constexpr std::uint64_t script_size_limit = 64 * MiB;
  if (file.stat.kind != FileKind::regular || !is_in_a_bin(file) || file.stat.size > script_size_limit) {
    return std::nullopt;
  }
  const Entry entry = environment.entry(file);
  const auto text = memo.get<std::string_view>("script", entry.fingerprint, [&] {
    const auto reader = entry.open();
    return read_some(*reader, 2) == "#!" ? "#!" + read_all(*reader, script_size_limit, entry.host_path()) : "";
  });
  auto script = pyspec::parse_shebang(text);
  if (script) {
    rejoin_interpreter(text, *script);
  }
  return script;
}

std::optional<std::string> program_of_script(const Entry& entry, Memo& memo) {
  const auto line = memo.get<std::string_view>("#! line", entry.fingerprint, [&] {
    const std::string start = read_some(*entry.open(), 256);
    return start.starts_with("#!") ? start.substr(2, start.find('\n') - 2) : "";
  });
  const auto words = split(line, " \t");
  if (words.empty() || !words.front().ends_with("/env")) {
    return words.empty() ? std::nullopt : std::optional<std::string>(words.front());
  }
  const auto program = std::find_if(words.begin() + 1, words.end(), [](std::string_view word) {
    return !word.starts_with('-') && !contains(word, "=");
  });
  return program != words.end() ? std::optional<std::string>(*program) : std::nullopt;
}

std::string with_interpreter(const pyspec::Shebang& script, std::string_view interpreter) {
  return fmt::format("#!{}{}{}\n{}", interpreter, script.arguments.empty() ? "" : " ", script.arguments, script.body);
}

}  // namespace cswbuild::scanner

#include "scanner/pyvenv.h"

#include <fmt/core.h>

#include <map>

#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

constexpr pyspec::MinorVersion oldest_python{3, 8};
constexpr pyspec::MinorVersion newest_python{3, 15};
constexpr std::string_view remake_hint = "make the venv again with `python3 -m venv`, from CPython 3.8 to 3.15";

using PyvenvKeys = std::map<std::string, std::string>;

fs::path real_root(const fs::path& venv) {
  std::error_code error;
  fs::path root = fs::canonical(venv, error);
  if (error) {
    throw Error(Failure::usage, fmt::format("cannot find the venv `{}`: {}", venv.string(), error.message()),
                "give `--venv` the folder that holds `pyvenv.cfg`");
  }
  return root;
}

Error not_a_venv(const fs::path& given, const fs::path& root) {
  const std::string message = fmt::format("`{}` is not a venv: it holds no `pyvenv.cfg`", given.string());
  const fs::path parent = fs::absolute(given).parent_path();
  for (const fs::path& near :
       {root / ".venv", root / "venv", root / ".pixi/envs/default", parent, parent.parent_path()}) {
    if (is_environment(near)) {
      return {Failure::usage, message, fmt::format("did you mean `--venv {}`?", near.string())};
    }
  }
  return {Failure::usage, message, "give `--venv` a folder that `python3 -m venv`, virtualenv, uv or conda made"};
}

PyvenvKeys parse_pyvenv(std::string_view text) {
  PyvenvKeys keys;
  for (const std::string_view line : lines(text)) {
    if (const auto pair = split_once(line, "=")) {
      keys[to_lower(trim(pair->first))] = trim(pair->second);
    }
  }
  return keys;
}

pyspec::MinorVersion supported_python(PyvenvKeys& keys, const fs::path& config) {
  const auto numbers = split(keys[keys.contains("version") ? "version" : "version_info"], ".");
  const auto number = [&](std::size_t i) {
    return i < numbers.size() && numbers[i].size() < 4 ? parse_unsigned(numbers[i]) : std::nullopt;
  };
  if (!number(0) || !number(1)) {
    throw Error(Failure::usage, fmt::format("`{}` names no Python version", config.string()), std::string(remake_hint));
  }
  const pyspec::MinorVersion python{static_cast<int>(held(number(0))), static_cast<int>(held(number(1)))};
  const std::string kind = keys.try_emplace("implementation", "CPython").first->second;
  if (python < oldest_python || python > newest_python || to_lower(kind) != "cpython") {
    throw Error(Failure::usage,
                fmt::format("the venv `{}` is for {} {}, which is not supported", config.parent_path().string(), kind,
                            python.text()),
                std::string(remake_hint));
  }
  return python;
}

/// The name of conda's record of Python gives the version.
Environment read_conda_prefix(const fs::path& root) {
  const std::vector<std::string> records = names_in(root / "conda-meta");
  const auto record = std::ranges::find_if(records, [](const std::string& name) {
    return name.ends_with(".json") && (name.starts_with("python-3.") || name.starts_with("python-2."));
  });
  if (record == records.end()) {
    throw Error(Failure::usage, fmt::format("the conda environment `{}` has no Python", root.native()),
                "install `python` in it, or name another with `--venv`");
  }
  PyvenvKeys keys{{"version", record->substr(record->find('-') + 1)}};
  const pyspec::MinorVersion python = supported_python(keys, root / "conda-meta");
  std::error_code error;
  const std::string program(name_of(fs::canonical(root / "bin/python", error).native()));
  return {
      .root = root, .python = python, .own_python = "bin/" + (program.empty() ? "python" + python.text() : program)};
}

}  // namespace

Environment read_pyvenv(const fs::path& venv, Memo& memo) {
  const fs::path root = real_root(venv);
  const fs::path config = root / "pyvenv.cfg";
  const auto file = Entry::on_disk(config);
  if (!file && is_folder(root / "conda-meta")) {
    return read_conda_prefix(root);
  }
  if (!file) {
    throw not_a_venv(venv, root);
  }
  PyvenvKeys keys = parse_pyvenv(decode_text(memo.text_of(*file, MiB)));
  return {.root = root,
          .python = supported_python(keys, config),
          .home = keys["home"],
          .system_site_packages = to_lower(keys["include-system-site-packages"]) == "true"};
}

std::vector<std::string> possible_site_folders(pyspec::MinorVersion python) {
  std::vector<std::string> folders;
  for (const std::string_view library : {"lib64", "lib"}) {
    for (const std::string_view threading : {"", "t"}) {
      folders.push_back(fmt::format("{}/python{}{}/site-packages", library, python.text(), threading));
    }
  }
  return folders;
}

std::vector<fs::path> site_folders_on_disk(const Environment& environment) {
  std::vector<fs::path> folders;
  for (const std::string& folder : possible_site_folders(environment.python)) {
    if (is_folder(environment.root / folder)) {
      folders.insert(folders.begin(), environment.root / folder);
    }
  }
  if (folders.empty()) {
    throw Error(Failure::usage, fmt::format("the venv `{}` has no `site-packages`", environment.root.native()),
                "make the venv again");
  }
  return folders;
}

}  // namespace cswbuild::scanner

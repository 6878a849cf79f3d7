#include "base/image/image_python.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::base {
namespace {

constexpr std::string_view usual_python_folders = "/usr/local/bin:/usr/bin:/bin:/opt/conda/bin";

bool is_python_program_name(std::string_view name) {
  const auto parts = split_once(name, "python");
  return parts && (parts->first.empty() || parts->first == "platform-") &&
         parts->second.find_first_not_of("0123456789.mt") == std::string_view::npos;
}

/// The paths in a real folder that begin with `start`.
std::vector<std::string> children_starting(const RootFilesystem& tree, const std::string& folder,
                                           std::string_view start) {
  std::vector<std::string> paths;
  const std::string first = fmt::format("{}/{}", folder, start);
  for (auto file = tree.files().lower_bound(first); file != tree.files().end() && file->first.starts_with(first);
       ++file) {
    if (parent_of(file->first) == folder) {
      paths.push_back(file->first);
    }
  }
  return paths;
}

/// "python3.11" or "python3.13t", as the names of the program or of its library tell; else just "python".
std::string stdlib_name_of(std::string_view executable, const elf::ElfFacts& program) {
  std::vector<std::string_view> names(program.needed.begin(), program.needed.end());
  names.push_back(executable);
  for (const std::string_view path : names) {
    if (const auto version = python_version_in(name_of(path))) {
      return fmt::format("python{}{}", version->text(), contains(name_of(path), version->text() + "t") ? "t" : "");
    }
  }
  return "python";
}

/// Looks for the landmark `os.py` in each folder above the program, as Python does.
std::optional<ImagePython> python_at(RootFilesystem& tree, const std::string& executable) {
  const elf::ElfFacts* program = tree.elf_at(executable);
  if (program == nullptr) {
    return std::nullopt;
  }
  const std::string name = stdlib_name_of(executable, *program);
  for (std::string_view prefix = executable; !prefix.empty();) {
    prefix = parent_of(prefix);
    for (const std::string_view lib : {"lib", "lib64"}) {
      const std::string folder = tree.real_path(fmt::format("{}/{}", prefix, lib)).value_or("");
      for (const std::string& stdlib : children_starting(tree, folder, name)) {
        const auto version = python_version_in(name_of(stdlib));
        // Conda has a link `python3.1` to `python3.11`.
        const bool is_named = name == "python" ? tree.link_at(stdlib) == nullptr : name == name_of(stdlib);
        if (version && is_named &&
            (tree.find(stdlib + "/os.py") != nullptr || tree.find(stdlib + "/os.pyc") != nullptr)) {
          const ImageFile* site_py = tree.find(stdlib + "/site.py");
          return ImagePython{executable, std::string(prefix), stdlib, *version,
                             site_py != nullptr && site_py->summary ? site_py->summary->site : SiteStyle::upstream};
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<ImagePython> find_pythons(RootFilesystem& tree, std::string_view path_variable) {
  std::vector<std::string> candidates;
  const std::string folders = fmt::format("{}:{}", path_variable, usual_python_folders);
  for (const std::string_view folder : split(folders, ":")) {
    append(candidates, children_starting(tree, tree.real_path(folder).value_or(""), "python"));
  }
  for (const auto& [path, file] : tree.files()) {
    if (file.summary && file.summary->elf) {
      candidates.push_back(path);
    }
  }
  std::vector<ImagePython> pythons;
  for (const std::string& candidate : candidates) {
    const auto real = is_python_program_name(name_of(candidate)) ? tree.real_path(candidate) : std::nullopt;
    if (real && std::ranges::find(pythons, *real, &ImagePython::executable) == pythons.end()) {
      if (auto python = python_at(tree, *real)) {
        pythons.push_back(std::move(*python));
      }
    }
  }
  return pythons;
}

std::vector<BaseDistribution> find_distributions(RootFilesystem& tree, const ImagePython& python) {
  std::vector<BaseDistribution> found;
  for (const std::string& folder : site_folders(python.site, python.prefix, python.stdlib)) {
    for (const auto& [path, file] : tree.beneath(tree.real_path(folder).value_or(folder))) {
      if (file.summary && file.summary->distribution) {
        found.push_back(held(file.summary->distribution));
      }
    }
  }
  std::ranges::stable_sort(found, {}, &BaseDistribution::name);
  found.erase(std::ranges::unique(found, {}, &BaseDistribution::name).begin(), found.end());
  return found;
}

}  // namespace cswbuild::base

#include "scanner/egg.h"

#include <fmt/core.h>

#include <algorithm>

#include "pyspec/name.h"
#include "scanner/ownership.h"
#include "support/archive/zip.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

/// Empty if the zip lacks the member, or is damaged.
std::string read_zipped(const std::string& path, std::string_view name) {
  try {
    return Zip(RandomAccess::file(path)).read(name, pyspec::metadata_size_limit);
  } catch (const Error&) {
    return {};
  }
}

/// An `.egg-info`, folder or file, or an `.egg`, folder or zip.
class Egg {
 public:
  Egg(const Environment& environment, const std::string& path, Memo& memo)
      : environment_(environment), path_(path), memo_(memo), single_file_(find_file(environment.files, path)) {}

  /// Empty where it has no such file.
  [[nodiscard]] std::string_view text(std::string_view name) const {
    if (single_file_ == nullptr) {
      return text_of(find_file(environment_.files, fmt::format("{}/{}{}", path_, is_whole() ? "EGG-INFO/" : "", name)));
    }
    if (!is_whole()) {
      return text_of(name == "PKG-INFO" ? single_file_ : nullptr);
    }
    const Entry zip = environment_.entry(*single_file_);
    return memo_.get<std::string_view>("egg-member", zip.fingerprint.with(name),
                                       [&] { return read_zipped(zip.host_path(), join_path("EGG-INFO", name)); });
  }

  /// Its files as a RECORD would list them, without hashes.
  [[nodiscard]] std::vector<pyspec::RecordRow> rows(const std::string& project) const {
    std::vector<pyspec::RecordRow> rows;
    if (single_file_ != nullptr) {
      rows.push_back({.path = std::string(name_of(path_))});
    }
    if (is_whole()) {
      return rows;
    }
    const std::string_view listed = text("installed-files.txt");
    for (const std::string_view line : lines(listed)) {
      if (!trim(line).empty()) {
        rows.push_back({.path = join_path(name_of(path_), trim(line))});
      }
    }
    if (listed.empty()) {
      add_top_modules(project, rows);
    }
    return rows;
  }

 private:
  /// Whether the code is in it, and not beside it.
  [[nodiscard]] bool is_whole() const { return path_.ends_with(".egg"); }

  [[nodiscard]] std::string_view text_of(const TreeFile* file) const {
    return file != nullptr && file->stat.kind == FileKind::regular
               ? memo_.text_of(environment_.entry(*file), pyspec::metadata_size_limit)
               : std::string_view();
  }

  /// A namespace is not one project's, so what is in it stays unowned.
  void add_top_modules(const std::string& project, std::vector<pyspec::RecordRow>& rows) const {
    const std::string_view site = parent_of(path_);
    const std::string guess = replace_all(project, "-", "_");
    const std::string_view named = text("top_level.txt");
    const auto namespaces = lines(text("namespace_packages.txt"));
    for (const std::string_view top : lines(named.empty() ? guess : named)) {
      const std::string folder = join_path(site, top);
      if (top.empty() || std::ranges::count(namespaces, top) > 0) {
        continue;
      }
      if (find_file(environment_.files, folder + "/__init__.py") != nullptr) {
        for (const TreeFile& file : environment_.files_under(folder)) {
          rows.push_back({.path = path_from(site, file.path)});
        }
      } else if (find_file(environment_.files, folder + ".py") != nullptr) {
        rows.push_back({.path = fmt::format("{}.py", top)});
      }
    }
  }

  const Environment& environment_;
  const std::string& path_;
  Memo& memo_;
  const TreeFile* single_file_;
};

std::string marker_of_section(std::string_view section) {
  const auto [extra, marker] = split_once(section, ":").value_or(std::pair(section, std::string_view()));
  if (extra.empty()) {
    return std::string(marker);
  }
  return marker.empty() ? fmt::format("extra == \"{}\"", extra)
                        : fmt::format("({}) and extra == \"{}\"", marker, extra);
}

bool is_activated(const Environment& environment, const std::string& egg, Memo& memo) {
  const TreeFile* list = find_file(environment.files, join_path(parent_of(egg), "easy-install.pth"));
  return list != nullptr && list->stat.kind == FileKind::regular &&
         std::ranges::any_of(lines(memo.text_of(environment.entry(*list), MiB)), [&](std::string_view line) {
           return !line.starts_with('#') && name_of(trim(line)) == name_of(egg);
         });
}

}  // namespace

bool is_egg(const Environment& environment, const std::string& path, Memo& memo) {
  return !name_of(path).starts_with('~') &&
         (path.ends_with(".egg-info") || (path.ends_with(".egg") && is_activated(environment, path, memo)));
}

std::optional<Distribution> read_egg(const Environment& environment, const std::string& path, Memo& memo,
                                     Findings& findings) {
  const Egg egg(environment, path, memo);
  Distribution distribution{.info_path = path,
                            .entry_points = pyspec::parse_entry_points(egg.text("entry_points.txt"))};
  try {
    distribution.metadata = pyspec::Metadata::parse(egg.text("PKG-INFO"));
    if (!pyspec::is_valid_name(distribution.metadata.name)) {
      throw Error::malformed("its `Name` is no valid project name");
    }
  } catch (const Error& error) {
    findings.push_back({.code = Code::invalid_metadata,
                        .message = fmt::format("`{}` has no usable `PKG-INFO`: {}; its files ship as no package's",
                                               path, error.what()),
                        .hint = "reinstall the package with pip, or delete what is left of it"});
    return std::nullopt;
  }
  distribution.name = pyspec::normalise_name(distribution.metadata.name);
  if (distribution.metadata.requires_dist.empty()) {
    const std::string_view requirements = egg.text("requires.txt");
    try {
      distribution.metadata.requires_dist = parse_egg_requirements(requirements);
    } catch (const Error& error) {
      throw error.within(fmt::format("`{}`", path));
    }
  }
  append(findings, claim_files(environment, egg.rows(distribution.metadata.name), distribution));
  return distribution;
}

std::vector<std::string> parse_egg_requirements(std::string_view text) {
  std::vector<std::string> requirements;
  std::string marker;
  std::uint64_t size = 0;
  pyspec::limit_headers(text.size());
  for (const std::string_view raw : lines(text)) {
    const std::string_view line = trim(raw);
    if (line.starts_with('[') && line.ends_with(']')) {
      marker = marker_of_section(line.substr(1, line.size() - 2));
    } else if (!line.empty() && !line.starts_with('#')) {
      requirements.push_back(marker.empty() ? std::string(line) : fmt::format("{} ; {}", line, marker));
      size += std::string_view("Requires-Dist").size() + requirements.back().size();
      pyspec::limit_headers(size);
    }
  }
  return requirements;
}

}  // namespace cswbuild::scanner

#include "additions/program_data.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>

#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::additions {
namespace {

bool is_in_plain_path(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '/' || c == '.' || c == '_' || c == '-' || c == '+';
}

/// Shows `take` each run of the characters that a plain path has.
void for_each_plain_word(const Entry& file, Memo& memo, const std::function<void(std::string_view)>& take) {
  std::string word;
  drain(*memo.open_hashing(file), [&](std::string_view piece) {
    for (const char c : piece) {
      if (!is_in_plain_path(c)) {
        if (word.size() > 4) {
          take(word);
        }
        word.clear();
      } else if (word.size() < PATH_MAX) {
        word += c;
      }
    }
  });
  take(word);
}

/// Whether a path is one where packages keep their data, other than what only people read.
bool may_be_program_data(std::string_view path) {
  static constexpr auto places = std::to_array<std::string_view>({"lib", "lib64", "libexec", "share"});
  static constexpr auto unneeded =
      std::to_array<std::string_view>({"..", "debug", "doc", "info", "locale", "man", "terminfo", "zoneinfo"});
  const auto parts = split(path, "/");
  const auto place = std::ranges::find_first_of(parts, places);
  return path.starts_with('/') && parts.end() - place > 1 && parts.front() != "var" &&
         std::ranges::find_first_of(parts, unneeded) == parts.end() && !parts.back().ends_with("-linux-gnu") &&
         !elf::is_library_name(path);
}

/// What is at the top of the folders in which a tree keeps its data, by name.
std::map<std::string, std::string> files_of_tree(const std::string& tree) {
  std::map<std::string, std::string> files;
  for (const char* folder : {"conf", "etc", "lib", "lib64", "libexec", "share"}) {
    for (const std::string& name :
         tree.empty() ? std::vector<std::string>() : names_in_if_readable(fs::path(tree) / folder)) {
      // A name without a suffix could be any word, so it counts only with its folder.
      files.emplace(contains(name, ".") ? name : join_path(folder, name), fmt::format("{}/{}/{}", tree, folder, name));
    }
  }
  return files;
}

/// The absolute paths of data in a file, and those of `in_tree` that it names.
std::set<std::string> paths_named_by(const Entry& file, const std::map<std::string, std::string>& in_tree, Memo& memo) {
  std::set<std::string> paths;
  for_each_plain_word(file, memo, [&](std::string_view word) {
    if (may_be_program_data(word)) {
      paths.insert(join_path("/", word));
    }
    const auto parts = in_tree.empty() ? std::vector<std::string_view>() : split(word, "/");
    for (std::size_t i = 0; i < parts.size(); ++i) {
      for (const std::string& name : {std::string(parts[i]), i > 0 ? join_path(parts[i - 1], parts[i]) : ""}) {
        if (const std::string* path = value_at(in_tree, name)) {
          paths.insert(*path);
        }
      }
    }
  });
  return paths;
}

/// What is at a path, unless that is an empty folder. A program may add a suffix, as `file` makes `magic.mgc` of
/// `magic`.
std::vector<std::string> data_at(const std::string& path) {
  if (stat_file(path) || !names_in_if_readable(path).empty()) {
    return {path};
  }
  std::vector<std::string> found;
  for (const std::string& name : names_in_if_readable(parent_of(path))) {
    if (std::string other = join_path(parent_of(path), name); other.starts_with(path + ".") && stat_file(other)) {
      found.push_back(std::move(other));
    }
  }
  return found;
}

std::set<std::string> data_named_by(const AddedProgram& program, const std::string& tree, Memo& memo) {
  const std::map<std::string, std::string> in_tree = files_of_tree(tree);
  Fingerprint question;
  for (const auto& [name, path] : in_tree) {
    question = question.with(path);
  }
  std::vector<std::string> files = program.libraries;
  files.push_back(program.path);
  std::set<std::string> data;
  for (const std::string& path : files) {
    if (const auto file = Entry::on_disk(path)) {
      const auto named = memo.get<std::vector<std::string>>("named paths", file->fingerprint.with(question), [&] {
        const std::set<std::string> paths = paths_named_by(*file, in_tree, memo);
        return std::vector(paths.begin(), paths.end());
      });
      for (const std::string& each : named) {
        std::ranges::move(data_at(each), std::inserter(data, data.end()));
      }
    }
  }
  return data;
}

}  // namespace

std::string own_tree_of(std::string_view program, std::string_view home) {
  const std::string_view tree = parent_of(parent_of(program));
  const bool is_shared = tree == "/usr" || tree == "/usr/local" || tree == home || tree == join_path(home, ".local");
  return std::string(name_of(parent_of(program)) == "bin" && !is_shared ? tree : "");
}

Findings check_program_data(const AddedProgram& program, const Request& request, base::ImageFiles& image, Memo& memo) {
  const std::string tree = own_tree_of(program.path, request.home);
  std::vector<std::string> lacking;
  std::set<std::string> options;
  for (const std::string& path : data_named_by(program, tree, memo)) {
    const bool is_in_tree = !tree.empty() && relative_to(path, tree);
    const bool is_linked =
        elf::is_library_name(path) && (image.has_library(name_of(path)) || image.has("/" + under_added("root") + path));
    const auto is_above = [&](const std::string& folder) { return relative_to(path, folder).has_value(); };
    if (!image.has(path) && !is_linked && std::ranges::none_of(lacking, is_above)) {
      lacking.push_back(path);
      options.insert("--add-file " + shell_word(is_in_tree ? tree : path));
    }
  }
  if (lacking.empty()) {
    return {};
  }
  return {{.code = Code::missing_data,
           .level = Level::warning,
           .message = fmt::format("the added program `{}` may read {}, which the workers would lack",
                                  name_of(program.path), quoted_list(lacking)),
           .hint = fmt::format("give `{}` as well", fmt::join(options, " "))}};
}

}  // namespace cswbuild::additions

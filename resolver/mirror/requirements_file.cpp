#include "resolver/mirror/requirements_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "resolver/mirror/requirement_line.h"
#include "support/fs/file.h"
#include "support/http/url.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

/// These steer pip's solver, and say nothing about which wheel a pin means.
constexpr auto solver_options =
    std::to_array<std::string_view>({"--pre", "--prefer-binary", "--only-binary", "--no-binary", "--require-hashes",
                                     "--use-feature", "--trusted-host"});

std::string requirements_text(const fs::path& file) {
  try {
    std::string text = read_text(file, requirements_size_limit);
    if (text.find('\0') != std::string::npos) {
      throw Error::malformed("it is no text");
    }
    return text;
  } catch (const Error& error) {
    const Error named =
        contains(error.what(), file.native()) ? error : error.within(fmt::format("`{}`", file.native()));
    throw Error(Failure::usage, named.what(), "name a requirements file in UTF-8, such as `pip freeze` writes");
  }
}

std::string_view before_comment(std::string_view line) {
  for (auto mark = line.find('#'); mark != line.npos; mark = line.find('#', mark + 1)) {
    if (mark == 0 || line[mark - 1] == ' ' || line[mark - 1] == '\t') {
      return line.substr(0, mark);
    }
  }
  return line;
}

struct LogicalLine {
  std::size_t number = 0;  ///< Of its first line in the file.
  std::string text;
};

std::vector<LogicalLine> logical_lines(std::string_view text) {
  std::vector<LogicalLine> joined;
  std::size_t number = 0;
  bool continued = false;
  for (const std::string_view line : lines(text)) {
    ++number;
    if (!continued) {
      joined.push_back({.number = number});
    }
    const std::string_view code = before_comment(line);
    continued = code.ends_with('\\');
    joined.back().text += code.substr(0, code.size() - (continued ? 1 : 0));
  }
  return joined;
}

/// As in pip, `${NAME}` stays as it is where the variable is unset.
std::string with_variables_expanded(std::string_view line) {
  std::string expanded;
  for (auto start = line.find("${"); start != line.npos; start = line.find("${")) {
    const auto end = std::min(line.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", start + 2), line.size());
    const auto value = line.substr(end).starts_with('}')
                           ? environment_variable(std::string(line.substr(start + 2, end - start - 2)))
                           : std::nullopt;
    expanded.append(line.substr(0, value ? start : end)).append(value.value_or(""));
    line.remove_prefix(value ? end + 1 : end);
  }
  return expanded += line;
}

std::string checked_address(const std::string& url) {
  if (contains(url, "${")) {
    throw Error(Failure::usage, "the URL names a variable that is not set", "set it, or remove the line");
  }
  try {
    Url::parse(url);
  } catch (const Error& error) {
    throw Error(Failure::usage, error.what(), "write the index's whole URL");
  }
  return url;
}

struct RequirementsFile {
  fs::path path;
  std::size_t depth = 0;
  bool constrains = false;
};

class RequirementsReader {
 public:
  void read(const RequirementsFile& file) {
    std::error_code unreachable;
    const fs::path real = fs::canonical(file.path, unreachable);
    if (!unreachable && !seen_.emplace(real, file.constrains).second) {
      return;
    }
    for (const LogicalLine& line : logical_lines(requirements_text(file.path))) {
      try {
        const std::string expanded = with_variables_expanded(line.text);
        if (const std::string_view text = trim(expanded); text.starts_with('-')) {
          take_option(text, file);
        } else if (!text.empty()) {
          (file.constrains ? result.constraints : result.pins).push_back(parse_pin(text));
        }
      } catch (const Error& error) {
        pass_over(error.within(fmt::format("`{}`, line {}", file.path.native(), line.number)));
      }
    }
  }

  PinnedRequirements result;

 private:
  void pass_over(const Error& error) {
    if (error.code() != Code::no_wheel_to_mirror) {
      throw Error(error);
    }
    if (result.findings.size() == unusable_lines_limit) {
      throw Error(Failure::usage,
                  fmt::format("{}; that passes the limit of {} unusable lines", error.what(), unusable_lines_limit),
                  "name a requirements file, such as `pip freeze` writes");
    }
    result.findings.push_back({.code = error.code(), .message = error.what(), .hint = error.hint()});
  }

  void take_option(std::string_view line, const RequirementsFile& file) {
    const std::string_view name =
        line.substr(0, line.starts_with("--") ? line.find_first_not_of("-abcdefghijklmnopqrstuvwxyz") : 2);
    const std::string value(trim(line.substr(name.size()), " \t=\"'"));
    const fs::path beside = file.path.parent_path() / value;
    if (name == "-r" || name == "--requirement") {
      if (contains(value, "://")) {
        throw unusable_line("these requirements are in no local file, and are not followed",
                            "put the file on this machine, and name it there");
      }
      if (file.depth == requirements_nesting_limit) {
        throw Error(Failure::usage,
                    fmt::format("`-r` must name a local file, at most {} deep", requirements_nesting_limit),
                    "give that file to `cswbuild mirror -r` itself");
      }
      read({beside, file.depth + 1});
    } else if (name == "-c" || name == "--constraint") {
      if (!stat_file(beside) || file.depth == requirements_nesting_limit) {
        throw unusable_line("these constraints are in no local file, or nest too deeply, and are not followed",
                            "put the file on this machine, and name it there");
      }
      read({beside, file.depth + 1, true});
    } else if (name == "-i" || name == "--index-url") {
      result.index_url = checked_address(value);
    } else if (name == "--extra-index-url") {
      result.extra_index_urls.push_back(checked_address(value));
    } else if (name == "-f" || name == "--find-links") {
      result.find_links.push_back(stat_path(beside) ? beside.native() : value);
    } else if (name == "--no-index") {
      result.no_index = true;
    } else if (name == "-e" || name == "--editable") {
      throw unusable_line("an editable install has no wheel", "carry its source over, and run `pip install -e` there");
    } else if (std::ranges::find(solver_options, name) == solver_options.end()) {
      throw unusable_line(fmt::format("cswbuild does not take `{}` from a requirements file", name),
                          "the other lines are mirrored without it");
    }
  }

  std::set<std::pair<fs::path, bool>> seen_;
};

}  // namespace

PinnedRequirements read_requirements(const std::vector<fs::path>& files) {
  RequirementsReader reader;
  for (const fs::path& file : files) {
    reader.read({file});
  }
  if (reader.result.no_index) {
    reader.result.index_url.reset();
    reader.result.extra_index_urls.clear();
  }
  return std::move(reader.result);
}

}  // namespace cswbuild::resolver

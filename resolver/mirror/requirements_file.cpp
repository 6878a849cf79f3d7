#include "resolver/mirror/requirements_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "pyspec/requirement.h"
#include "support/fs/file.h"
#include "support/http/url.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

constexpr std::string_view pinning_hint = "write each line as `NAME==VERSION`, as `pip freeze` and `pip-compile` do";

/// These steer pip's solver, and say nothing about which wheel a pin means.
constexpr auto solver_options =
    std::to_array<std::string_view>({"-c", "--constraint", "--pre", "--prefer-binary", "--only-binary", "--no-binary",
                                     "--require-hashes", "--use-feature", "--trusted-host"});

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

std::vector<std::string> pinned_hashes(std::string_view options) {
  const auto words = split(options, " \t=");
  std::vector<std::string> hashes;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const auto hash = words[i] == "--hash" && i + 1 < words.size() ? split_once(words[i + 1], ":") : std::nullopt;
    if (!hash || hash->first != "sha256" || from_hex(hash->second).value_or("").size() != 32) {
      throw Error(Failure::usage, "only `--hash=sha256:` and 64 hex digits may follow a requirement",
                  "correct or remove the option");
    }
    hashes.push_back("sha256=" + to_lower(hash->second));
  }
  return hashes;
}

// No message quotes the line, which may hold a URL with a password.
Pin parse_pin(std::string_view line) {
  const std::size_t options = std::min({line.find(" --"), line.find("\t--"), line.size()});
  const std::string_view wanted = trim(line.substr(0, options));
  auto requirement = pyspec::Requirement::parse(wanted);
  if (!requirement) {
    throw Error(Failure::usage, "this is no requirement" + pyspec::Requirement::limit_passed_by(wanted),
                std::string(pinning_hint));
  }
  if (!requirement->url.empty()) {
    throw Error(Failure::usage, fmt::format("`{}` is given by a URL, not by a version", requirement->name),
                "install it in a venv, and mirror that with `--repack`");
  }
  for (const pyspec::Specifier& clause : requirement->specifier.clauses) {
    if (const std::string text = clause.text(); text.starts_with("==") && !text.ends_with('*')) {
      return {.release = {.name = requirement->name,
                          .version = std::string(trim(text, "=")),
                          .written_name = std::string(line.substr(0, line.find_first_of(" \t[(=<>!~")))},
              .marker = std::move(requirement->marker),
              .hashes = pinned_hashes(line.substr(options))};
    }
  }
  throw Error(Failure::usage, fmt::format("`{}` is not pinned to one version", requirement->name),
              std::string(pinning_hint));
}

class RequirementsReader {
 public:
  void read(const fs::path& file, std::size_t depth) {
    std::error_code unreachable;
    const fs::path real = fs::canonical(file, unreachable);
    if (!unreachable && !seen_.insert(real).second) {
      return;
    }
    for (const LogicalLine& line : logical_lines(requirements_text(file))) {
      try {
        if (const std::string_view text = trim(line.text); text.starts_with('-')) {
          take_option(text, file, depth);
        } else if (!text.empty()) {
          result.pins.push_back(parse_pin(text));
        }
      } catch (const Error& error) {
        throw error.within(fmt::format("`{}`, line {}", file.native(), line.number));
      }
    }
  }

  PinnedRequirements result;

 private:
  void take_option(std::string_view line, const fs::path& file, std::size_t depth) {
    const std::string_view name = line.substr(0, line.starts_with("--") ? line.find_first_of(" \t=") : 2);
    const std::string value(trim(line.substr(name.size()), " \t=\"'"));
    if (name == "-r" || name == "--requirement") {
      if (contains(value, "://") || depth == requirements_nesting_limit) {
        throw Error(Failure::usage,
                    fmt::format("`-r` must name a local file, at most {} deep", requirements_nesting_limit),
                    "give that file to `cswbuild mirror -r` itself");
      }
      read(file.parent_path() / value, depth + 1);
    } else if (name == "-i" || name == "--index-url") {
      result.index_url = checked_address(value);
    } else if (name == "--extra-index-url") {
      result.extra_index_urls.push_back(checked_address(value));
    } else if (name == "-e" || name == "--editable") {
      throw Error(Failure::usage, "an editable install has no version to mirror",
                  "remove the line; `pip freeze --exclude-editable` leaves it out");
    } else if (std::ranges::find(solver_options, name) == solver_options.end()) {
      throw Error(Failure::usage, fmt::format("cswbuild does not take `{}` from a requirements file", name),
                  "remove the line; pip's settings and variables, such as `PIP_FIND_LINKS`, are read");
    }
  }

  static std::string checked_address(const std::string& url) {
    if (contains(url, "${")) {
      throw Error(Failure::usage, "cswbuild expands no variables in a requirements file",
                  "remove the line and set `PIP_INDEX_URL`, or put the login in `~/.netrc`");
    }
    try {
      Url::parse(url);
    } catch (const Error& error) {
      throw Error(Failure::usage, error.what(), "write the index's whole URL");
    }
    return url;
  }

  std::set<fs::path> seen_;
};

}  // namespace

PinnedRequirements read_requirements(const std::vector<fs::path>& files) {
  RequirementsReader reader;
  for (const fs::path& file : files) {
    reader.read(file, 0);
  }
  return std::move(reader.result);
}

}  // namespace cswbuild::resolver

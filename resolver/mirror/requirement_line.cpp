#include "resolver/mirror/requirement_line.h"

#include <fmt/core.h>

#include <algorithm>

#include "pyspec/requirement.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/http/url.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

std::vector<std::string> pinned_hashes(std::string_view options) {
  const auto words = split(options, " \t=");
  std::vector<std::string> hashes;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const auto hash = words[i] == "--hash" && i + 1 < words.size() ? split_once(words[i + 1], ":") : std::nullopt;
    if (!hash || hash->first != "sha256" || from_hex(hash->second).value_or("").size() != 32) {
      throw unusable_line("only `--hash=sha256:` and 64 hex digits may follow a requirement",
                          "correct or remove the option");
    }
    hashes.push_back("sha256=" + to_lower(hash->second));
  }
  return hashes;
}

/// Nothing unless the URL or path is that of a wheel, and needs no login of its own.
std::optional<PublishedFile> wheel_at(const std::string& place) {
  try {
    const Url url = contains(place, "://") ? Url::parse(place) : Url::from_path(place);
    const std::string name = percent_decode(name_of(url.path));
    if (!name.ends_with(".whl") || !Release::of_file(name) || url.credentials) {
      return std::nullopt;
    }
    const std::string hash = url.fragment.substr(0, url.fragment.find('&'));
    return PublishedFile{.name = name, .url = url.text(), .hash = hash.starts_with("sha256=") ? hash : ""};
  } catch (const Error&) {
    return std::nullopt;
  }
}

Pin pin_of_place(pyspec::Requirement requirement, std::string_view subject) {
  auto wheel = wheel_at(requirement.url);
  if (!wheel) {
    throw unusable_line(
        fmt::format("{} is given by a URL or a path that is not a wheel's, or that holds a login", subject),
        "put the result of `pip wheel` in the folder, or install it in a venv and mirror that with `--repack`");
  }
  Release release = held(Release::of_file(wheel->name));
  return {.release = std::move(release), .marker = std::move(requirement.marker), .wheel = std::move(wheel)};
}

Release release_wanted_by(const pyspec::Requirement& requirement, std::string_view text) {
  Release release{.name = requirement.name,
                  .written_name = std::string(text.substr(0, text.find_first_of(" \t[(=<>!~;")))};
  for (const pyspec::Specifier& clause : requirement.specifier.clauses) {
    if (const std::string written = clause.text(); written.starts_with("==") && !written.ends_with('*')) {
      release.version = trim(written, "=");
      return release;
    }
  }
  release.version = requirement.specifier.text();
  release.range = requirement.specifier;
  return release;
}

Pin pin_without_options(std::string_view text) {
  auto requirement = pyspec::Requirement::parse(text);
  if (requirement && !requirement->url.empty()) {
    return pin_of_place(*requirement, fmt::format("`{}`", requirement->name));
  }
  const std::string_view first = text.substr(0, text.find_first_of(" \t;"));
  if (first.starts_with('.') || contains(first, "/") || first.ends_with(".whl") || first.ends_with(".tar.gz") ||
      first.ends_with(".zip")) {
    // With a name in front, it is a requirement that may have a marker.
    requirement = pyspec::Requirement::parse(fmt::format("unnamed @ {} {}", first, text.substr(first.size())));
    if (requirement) {
      return pin_of_place(*requirement, "the package");
    }
  }
  if (!requirement) {
    throw unusable_line("this is no requirement" + pyspec::Requirement::limit_passed_by(text),
                        "write it as `NAME==VERSION`, as `pip freeze` and `pip-compile` do");
  }
  Release release = release_wanted_by(*requirement, text);
  return {.release = std::move(release), .marker = std::move(requirement->marker)};
}

}  // namespace

Pin parse_pin(std::string_view line) {
  const std::size_t options = std::min({line.find(" --"), line.find("\t--"), line.size()});
  Pin pin = pin_without_options(trim(line.substr(0, options)));
  pin.hashes = pinned_hashes(line.substr(options));
  return pin;
}

Error unusable_line(const std::string& message, std::string hint) {
  return {Failure::usage, message, std::move(hint), Code::no_wheel_to_mirror};
}

}  // namespace cswbuild::resolver

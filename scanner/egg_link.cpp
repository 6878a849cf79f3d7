#include "scanner/egg_link.h"

#include <fmt/core.h>

#include <algorithm>

#include "pyspec/name.h"
#include "scanner/editable.h"
#include "scanner/egg.h"
#include "scanner/script.h"
#include "support/fs/path.h"
#include "support/http/url.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

std::optional<std::string> find_linked_egg_info(const std::string& folder, const std::string& name) {
  for (const std::string& child_name : names_in_if_readable(folder)) {
    const fs::path child = fs::path(folder) / child_name;
    if (child.extension() == ".egg-info" && pyspec::normalise_name(child.stem().native()) == name) {
      return child.native();
    }
  }
  return std::nullopt;
}

std::string_view text_outside_venv(const std::string& path, Memo& memo) {
  const auto file = Entry::on_disk(path);
  return file ? memo.text_of(*file, pyspec::metadata_size_limit) : std::string_view();
}

/// No file lists the scripts of a `setup.py develop`, but each names its project in a comment.
void claim_develop_scripts(const Environment& environment, Distribution& distribution, Memo& memo) {
  for (const TreeFile& file : environment.files_under("bin")) {
    const auto script = read_script(environment, file, memo);
    const auto comment =
        script && script->body.starts_with("# EASY-INSTALL-") ? split_once(script->body, "'") : std::nullopt;
    if (comment &&
        pyspec::normalise_name(comment->second.substr(0, comment->second.find_first_of("='"))) == distribution.name) {
      distribution.files.push_back({environment.index_of(file), {.path = "../../../" + file.path}});
    }
  }
}

Distribution read_egg_link(const Environment& environment, const TreeFile& link, Memo& memo) {
  const std::string stem = fs::path(link.path).stem();
  Distribution distribution{
      .name = pyspec::normalise_name(stem), .metadata = {.name = stem, .version = "0"}, .info_path = link.path};
  const std::string_view text = memo.text_of(environment.entry(link), MiB);
  const auto mentions = mentioned_paths(environment, link, text);
  if (mentions.empty() || !pyspec::is_valid_name(stem)) {
    throw Error::malformed("it names no project");
  }
  const std::string& folder = mentions.front().path;
  const auto rows = split(text, "\r\n");
  const std::string project = join_path(folder, rows.size() > 1 ? trim(rows[1]) : ".");
  distribution.direct_url = DirectUrl{.url = "file://" + percent_encode(project, "/"), .editable = true};
  if (const auto info = find_linked_egg_info(folder, distribution.name)) {
    distribution.metadata = pyspec::Metadata::parse(text_outside_venv(*info + "/PKG-INFO", memo));
    if (distribution.metadata.requires_dist.empty()) {
      distribution.metadata.requires_dist = parse_egg_requirements(text_outside_venv(*info + "/requires.txt", memo));
    }
  } else if (stat_path(folder)) {
    throw Error::malformed(fmt::format("`{}` has no egg-info of that name", folder));
  }
  claim_develop_scripts(environment, distribution, memo);
  distribution.files.push_back({environment.index_of(link), {.path = std::string(name_of(link.path))}});
  return distribution;
}

void add_egg_link(Environment& environment, const TreeFile& link, Memo& memo) {
  try {
    Distribution distribution = read_egg_link(environment, link, memo);
    const auto place = std::ranges::lower_bound(environment.distributions, distribution.name, {}, &Distribution::name);
    if (place == environment.distributions.end() || place->name != distribution.name) {
      environment.distributions.insert(place, std::move(distribution));
    }
  } catch (const Error& error) {
    environment.findings.push_back({.code = Code::invalid_metadata,
                                    .message = fmt::format("`{}`: {}", link.path, error.what()),
                                    .hint = "run `pip install -e` on the project again"});
  }
}

}  // namespace

void add_egg_links(Environment& environment, Memo& memo) {
  for (const std::string& site : environment.site_folders) {
    for (const TreeFile& file : environment.files_under(site)) {
      if (file.path.ends_with(".egg-link") && parent_of(file.path) == site && file.stat.kind == FileKind::regular) {
        add_egg_link(environment, file, memo);
      }
    }
  }
}

}  // namespace cswbuild::scanner

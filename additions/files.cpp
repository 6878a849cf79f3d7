#include "additions/files.h"

#include <fmt/core.h>
#include <unistd.h>

#include "contents/entries.h"
#include "contents/screening.h"
#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::additions {
namespace {

Error refusal(const std::string& message, std::string hint) {
  return {Failure::usage, "`--add-file`: " + message, std::move(hint)};
}

/// Lists a file or a folder of this machine as entries at `place`.
class DataWalk {
 public:
  DataWalk(std::string source, std::string place, Findings& findings)
      : source_(std::move(source)), place_(std::move(place)), findings_(findings) {}

  Entries run() && {
    std::error_code error;
    real_ = fs::canonical(source_, error);
    if (error) {
      throw refusal(fmt::format("there is no file or folder `{}`", source_), "check the path");
    }
    if (is_folder(real_)) {
      add_tree();
    } else {
      add_file(place_, contents::has_secret_name(source_) ? source_ : real_);
    }
    return std::move(entries_);
  }

 private:
  void add_tree() {
    const Tree tree = walk(
        real_, 1, [](std::string_view path) { return scanner::is_cached_bytecode(path) || name_of(path) == ".git"; });
    for (const std::string& folder : tree.unreadable) {
      refuse_unreadable(join_path(source_, folder));
    }
    entries_.push_back(Entry::directory(place_));
    for (const std::string& folder : tree.empty_folders) {
      if (name_of(folder) != "__pycache__") {
        entries_.push_back(Entry::directory(join_path(place_, folder)));
      }
    }
    for (const TreeFile& file : tree.files) {
      if (file.stat.kind == FileKind::symlink) {
        add_link(file.path);
      } else {
        add_file(join_path(place_, file.path), join_path(real_, file.path));
      }
    }
  }

  /// One that leaves the folder becomes a copy of its file.
  void add_link(const std::string& path) {
    const std::string place = join_path(place_, path);
    std::error_code error;
    const std::string target = fs::canonical(join_path(real_, path), error);
    if (const auto inside = relative_to(target, real_); inside && !contains(place, "/.wh.")) {
      entries_.push_back(Entry::symlink(place, path_from(parent_of(path), *inside)));
    } else {
      add_file(place, join_path(real_, path));
    }
  }

  void add_file(const std::string& place, const std::string& host_path) {
    const auto stat = stat_file(host_path);
    if (!stat || contains("/" + place, "/.wh.")) {
      return findings_.push_back(
          {.code = Code::unshippable_file,
           .message = fmt::format("`{}` is left out: {}", host_path,
                                  stat ? "in a layer its name would order a deletion" : "it leads to no regular file"),
           .hint = stat ? "rename it" : "if it is a link to a folder, give it an `--add-file` of its own"});
    }
    if (::access(host_path.c_str(), R_OK) != 0) {
      return refuse_unreadable(host_path);
    }
    entries_.push_back(Entry::file(place, host_path, *stat));
  }

  /// A colleague keeps a login to themselves, and it would not ship anyway.
  void refuse_unreadable(const std::string& path) {
    if (!contents::has_secret_name(path)) {
      throw refusal(fmt::format("you may not read `{}`", path), "ask its owner to make it readable, or add less");
    }
    findings_.push_back(contents::unreadable_login(path));
  }

  std::string source_;
  std::string real_;
  std::string place_;
  Findings& findings_;
  Entries entries_;
};

/// An editable's code looks for its project's files beside itself.
bool is_for_an_editable(std::string_view path, const scanner::Environment& environment) {
  return std::ranges::any_of(environment.distributions, [&](const scanner::Distribution& distribution) {
    const std::string folder = contents::under_prefix(contents::editable_folder(distribution.name));
    return distribution.editable() && !relative_to(path, folder).value_or("").empty();
  });
}

/// `earlier` has the source of each file that was added before. A repeat is no fault, but has no room either.
bool has_room(const Entry& entry, const ImageSoFar& so_far, std::map<std::string, std::string>& earlier) {
  const auto has_it = [&](const contents::Bundle& bundle) { return contents::has_path(bundle.entries, entry.path); };
  const bool is_bundled = std::ranges::any_of(so_far.bundles, has_it);
  const bool in_prefix = relative_to(entry.path, contents::image_prefix).has_value();
  if ((in_prefix && !is_for_an_editable(entry.path, so_far.environment)) ||
      (is_bundled && entry.kind != FileKind::directory && !in_prefix)) {
    throw refusal(
        fmt::format("`/{}` collides with the venv", entry.path),
        fmt::format("name a place outside `/{}`; `--include` puts code on Python's path", contents::image_prefix));
  }
  const auto [first, is_new] = earlier.try_emplace(entry.path, entry.host_path());
  if (first->second != entry.host_path()) {
    throw refusal(fmt::format("two sources would both be `/{}`", entry.path), "give one of them another DEST");
  }
  const auto has_other = [&](const contents::Bundle& bundle) {
    const Entry* own = contents::find_entry(bundle.entries, entry.path);
    return own != nullptr ? own->host_path() != entry.host_path() : has_it(bundle);
  };
  if (entry.kind == FileKind::regular && std::ranges::any_of(so_far.bundles, has_other)) {
    throw refusal(fmt::format("`/{}` collides with the venv", entry.path), "name a place that no editable's file has");
  }
  return is_new && !is_bundled;
}

void check_replacement(const Entry& entry, Placer& placer) {
  const std::string path = "/" + entry.path;
  const base::ImageFile* old = placer.image.tree().find(path);
  if (old == nullptr || old->kind != FileKind::regular || entry.kind == FileKind::directory ||
      contains(placer.image.tree().real_path(path).value_or(""), "/added/root/")) {
    return;
  }
  if ((old->attributes.mode & 0111) != 0 || elf::is_library_name(path)) {
    throw refusal(fmt::format("`{}` would replace a program or a library of the base", path),
                  "name another place, or use `--add-program` or `--add-library`");
  }
  placer.added.findings.push_back({.code = Code::added,
                                   .message = fmt::format("the added `{}` takes the place of the base's", path),
                                   .hint = "if that is not meant, name another place"});
}

/// Its bytes lie under the prefix, which no mount hides. `contents/home_hook.py` reads the link that names it.
void add_from_home(const std::string& source, const std::string& own_path, std::string_view in_home, Placer& placer) {
  const std::string place = join_path(under_added("home"), in_home);
  Entries entries = DataWalk(source, place, placer.added.findings).run();
  if (entries.empty()) {
    return;
  }
  for (Entry& entry : entries) {
    placer.put(std::move(entry));
  }
  placer.put(Entry::symlink(under_added("home-links/" + to_hex(sha256(in_home)).substr(0, 16)),
                            fmt::format("../home/{}", in_home)));
  placer.put(Entry::symlink(own_path.substr(1), "/" + place));
}

/// The path from the home folder of a file that ships at its own path there. A restored venv keeps such files of the
/// user whose image it was.
std::string_view path_in_home(const std::string& place, const std::string& source, const Request& request,
                              const scanner::Environment& environment) {
  const auto restored = relative_to(source, environment.host_path("added/home"));
  if (restored && place.ends_with(fmt::format("/{}", *restored))) {
    return *restored;
  }
  return place == source && request.home.size() > 1 ? relative_to(source, request.home).value_or("") : "";
}

}  // namespace

void add_files(const Request& request, Placer& placer) {
  std::map<std::string, std::string> earlier;
  std::vector<std::string> at_own_paths;
  for (const auto& [place, source] : request.files) {
    const auto covers = [&path = source](const std::string& folder) { return relative_to(path, folder).has_value(); };
    if (place == source && stat_path(source) && std::ranges::any_of(at_own_paths, covers)) {
      continue;
    }
    const std::string_view in_home = path_in_home(place, source, request, placer.so_far.environment);
    if (!in_home.empty() && !placer.is_taken(place)) {
      add_from_home(source, place, in_home, placer);
    } else {
      for (Entry& entry : DataWalk(source, place.substr(1), placer.added.findings).run()) {
        if (has_room(entry, placer.so_far, earlier)) {
          check_replacement(entry, placer);
          placer.put(std::move(entry));
        }
      }
    }
    if (place == source) {
      at_own_paths.push_back(source);
    }
    placer.finish_addition(
        {.kind = contents::Addition::Kind::file, .name = place, .value = place},
        is_folder(source) ? contents::Suspect::Role::in_added_folder : contents::Suspect::Role::named);
    placer.finish_bundle(contents::Bundle::Kind::added_files, "added " + place);
  }
}

}  // namespace cswbuild::additions

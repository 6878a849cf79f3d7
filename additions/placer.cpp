#include "additions/placer.h"

#include <fmt/core.h>

#include "contents/entries.h"

namespace cswbuild::additions {
namespace {

Error no_room(std::string_view path, std::string_view cause) {
  return {Failure::usage, fmt::format("the image has no room for `{}`: {}", path, cause),
          "name another place with `--add-file SRC:DEST`"};
}

}  // namespace

std::string under_added(std::string_view path) { return contents::under_prefix(fmt::format("added/{}", path)); }

std::string Placer::real_place(std::string_view path) {
  const auto folder = image.tree().real_path(parent_of(path));
  if (!folder) {
    throw no_room(path, "the base's links lead in a circle");
  }
  return join_path(*folder, name_of(path));
}

bool Placer::is_taken(std::string_view path) {
  return image.tree().files().contains(real_place(path)) || image.has(path);
}

void Placer::note_parents(std::string_view place) {
  for (std::string_view folder = parent_of(place); !folder.empty(); folder = parent_of(folder)) {
    const base::ImageFile* file = image.tree().find(folder);
    if (file != nullptr && file->kind != FileKind::directory) {
      throw no_room(place, fmt::format("`{}` is a file", folder));
    }
    if (file != nullptr) {
      added.folders.emplace(folder.substr(1), file->attributes);
    }
  }
}

void Placer::put(Entry entry) {
  if (!relative_to(entry.path, contents::image_prefix)) {
    const std::string place = real_place("/" + entry.path);
    const base::ImageFile* there = image.tree().find(place);
    const bool is_folder = entry.kind == FileKind::directory;
    if (relative_to(place, "/" + so_far.base.facts.real_prefix)) {
      throw no_room("/" + entry.path, "it leads into the venv");
    }
    if (there != nullptr && (there->kind == FileKind::directory) != is_folder) {
      throw no_room(place, is_folder ? "it has a file there" : "it has a folder there");
    }
    if (there != nullptr && is_folder) {
      return;
    }
    note_parents(place);
    entry.path = place.substr(1);
  }
  image.add(entry);
  in_hand_.push_back(std::move(entry));
}

void Placer::finish_addition(contents::Addition addition, contents::Suspect::Role role) {
  contents::sort_without_repeats(in_hand_);
  std::vector<contents::Suspect> suspects;
  for (const Entry& entry : in_hand_) {
    if (entry.is_on_disk()) {
      suspects.push_back({.entry = &entry, .host_path = entry.host_path(), .role = role});
    }
  }
  contents::Screening screening = contents::screen(suspects, so_far.allowed_secrets, memo_, jobs_);
  screening.apply_to(in_hand_);
  append(added.findings, std::move(screening.findings));
  addition.entries = in_hand_;
  append(unbundled_, std::exchange(in_hand_, {}));
  added.additions.push_back(std::move(addition));
}

void Placer::finish_bundle(contents::Bundle::Kind kind, std::string name) {
  append(unbundled_, std::exchange(in_hand_, {}));
  contents::sort_without_repeats(unbundled_);
  if (!unbundled_.empty()) {
    added.bundles.push_back({.kind = kind, .entries = std::exchange(unbundled_, {}), .name = std::move(name)});
  }
}

}  // namespace cswbuild::additions

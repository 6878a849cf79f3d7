#include "pipeline/patch.h"

#include <algorithm>

#include "contents/entries.h"
#include "contents/restored.h"
#include "contents/screening.h"
#include "explain/difference.h"
#include "export/venv/contents.h"
#include "imagebuild/plan.h"
#include "imagebuild/take_inventory.h"
#include "pipeline/decide.h"
#include "pipeline/existing_image.h"
#include "pipeline/image_summary.h"
#include "pyspec/name.h"
#include "support/held.h"
#include "support/lookup.h"

namespace cswbuild::pipeline {
namespace {

/// A snapshot and a venv have all their files at hand. An image has none until its layers are fetched.
struct PatchSide {
  ImageSummary summary;
  exports::ShippedFiles files;
  std::unique_ptr<Session> session;  ///< These two keep the entries of a venv readable.
  std::optional<Drafted> drafted;
};

void read_stored_side(const Endpoint& place, unsigned jobs, PatchSide& side) {
  side.summary = read_summary(place);
  if (side.summary.image) {
    require_inventory(side.summary, place, "without `--patch`, `diff` compares the layers of any two images");
  } else {
    require_whole_snapshot(place.location, exports::DamageCheck::touched_folders, jobs);
    side.files = exports::files_of_snapshot(place.location.path, jobs);
  }
}

void read_venv_side(const BuildRequest& request, Observer& observer, PatchSide& side) {
  Session& session = *(side.session = std::make_unique<Session>(request.venv, observer));
  const Drafted& drafted =
      side.drafted.emplace(decide(read_inputs("reading", request, session), request, session).drafted);
  const imagebuild::Inventory& inventory = side.summary.inventory.emplace(
      imagebuild::take_inventory(drafted.draft, drafted.environment(), drafted.interpreter.target, session.workspace));
  side.files = exports::files_of_draft(drafted.draft, inventory);
}

/// The files that each `RECORD` among the entries lists, by the name of its package. Paths are those of entries.
std::multimap<std::string, std::string> recorded_files(const Entries& entries) {
  std::multimap<std::string, std::string> files;
  for (const Entry& record : entries) {
    const std::string_view info = name_of(parent_of(record.path));
    const std::string_view site = parent_of(parent_of(record.path));
    if (record.path.ends_with(".dist-info/RECORD") && record.kind == FileKind::regular &&
        name_of(site) == "site-packages") {
      const std::string name = pyspec::normalise_name(info.substr(0, info.find('-')));
      for (const pyspec::RecordRow& row :
           pyspec::parse_record(read_all(*record.open(), pyspec::record_size_limit, record.path))) {
        files.emplace(name, join_path(site, row.path));
      }
    }
  }
  return files;
}

/// What the inventories show to be the same on both sides, so that it need be neither fetched nor read.
struct SameFiles {
  std::set<std::string> packages;
  bool covers_loose_files = false;  ///< Whether the unowned files and the additions are the same too.
  std::set<std::string> paths;
};

/// pip's hash leaves out the edits to the libraries that it carries.
bool is_same_package(const std::string& name, const imagebuild::Inventory& one, const imagebuild::Inventory& other) {
  const auto* mine = value_at(one.packages, name);
  const auto* theirs = value_at(other.packages, name);
  return name != "pip" && mine != nullptr && theirs != nullptr && !mine->hash.empty() && mine->hash == theirs->hash &&
         mine->purl.empty() && mine->inherited_from.empty() && theirs->inherited_from.empty();
}

bool have_same_loose_files(const imagebuild::Inventory& one, const imagebuild::Inventory& other) {
  const auto is_same = [](const auto& first, const auto& second) { return first.hash == second.hash; };
  return one.unowned && one.unowned == other.unowned && std::ranges::equal(one.additions, other.additions, is_same);
}

/// `whole` is a side that has all its files. A package counts only if it has a `RECORD` that says which are its own.
SameFiles find_same_files(const PatchSide& whole, const PatchSide& other) {
  const auto& inventory = whole.summary.inventory;
  const auto& others = other.summary.inventory;
  if (!inventory || !others) {
    return {};
  }
  SameFiles same{.covers_loose_files = have_same_loose_files(*inventory, *others)};
  for (const auto& [name, path] : recorded_files(whole.files.entries)) {
    if (same.packages.contains(name) || is_same_package(name, *inventory, *others)) {
      same.packages.insert(name);
      same.paths.insert(path);
    }
  }
  for (const Entry& entry : whole.files.entries) {
    const std::string path(contents::without_prefix(entry.path));
    const std::string_view source = relative_to(path, "src").value_or("");
    const std::string project(source.substr(0, source.find('/')));
    if ((same.packages.contains(project) && inventory->packages.at(project).editable) ||
        (same.covers_loose_files &&
         (held(inventory->unowned).contains(path) || contents::is_restored_addition(path)))) {
      same.paths.insert(entry.path);
    }
    // No hash covers a file's mode.
    if (const Entry* twin = contents::find_entry(other.files.entries, entry.path);
        twin && (twin->mode & 0100) != (entry.mode & 0100)) {
      same.paths.erase(entry.path);
    }
  }
  return same;
}

/// Two images can differ only in the layers that one of them lacks.
std::vector<std::size_t> layers_to_fetch(const PatchSide& side, const PatchSide& other, const SameFiles& same) {
  const imagebuild::Inventory& inventory = held(side.summary.inventory);
  std::vector<std::size_t> layers = exports::venv_layers(inventory);
  std::erase_if(layers, [&](std::size_t i) {
    const imagebuild::PublishedLayer& layer = side.summary.layers.at(i);
    const auto is_it = [&](const auto& each) { return each.descriptor.digest == layer.descriptor.digest; };
    const auto is_same = [&](const std::string& name) { return same.packages.contains(name); };
    const bool may_hold_loose_files = (layer.packages.empty() && layer.name != imagebuild::scaffolding_layer_name) ||
                                      layer.name == imagebuild::merged_layer_name;
    return other.summary.image
               ? std::ranges::any_of(other.summary.layers, is_it)
               : std::ranges::all_of(layer.packages, is_same) && (same.covers_loose_files || !may_hold_loose_files);
  });
  return layers;
}

/// `restore` writes these for the folder that it is given.
bool is_made_by_restore(const Entry& entry) {
  const std::string_view path = contents::without_prefix(entry.path);
  return path == "lib64" || relative_to(path, "conda-meta");
}

/// The paths of the files that are as a package installed them. A build searches only the others for credentials.
std::set<std::string> published_files(const std::array<exports::VenvContents, 2>& venvs,
                                      const std::set<std::string>& edited) {
  std::set<std::string> paths;
  for (const exports::VenvContents& venv : venvs) {
    for (auto& [name, path] : recorded_files(venv.entries)) {
      if (!edited.contains(path_from(contents::under_prefix(venv.site_folder), path))) {
        paths.insert(std::move(path));
      }
    }
  }
  return paths;
}

/// An image may hold a credential, if it is old or if `--allow` let that ship.
VenvPatch compare_contents(const std::array<exports::VenvContents, 2>& venvs, const std::set<std::string>& edited,
                           Workspace& workspace) {
  const std::set<std::string> published = published_files(venvs, edited);
  const auto is_secret = [&](const Entry& file) {
    return !published.contains(file.path) &&
           !contents::screen({{&file, file.path}}, {}, workspace.memo, 1).withheld.empty();
  };
  VenvPatch patch{explain::make_patch(venvs[0].entries, venvs[1].entries, is_secret, workspace)};
  std::ranges::copy_if(patch.patched, std::back_inserter(patch.naming_root), [&](const std::string& path) {
    return std::ranges::any_of(venvs,
                               [&](const auto& venv) { return venv.relocated.contains(contents::under_prefix(path)); });
  });
  return patch;
}

/// An edit to an added file or to included code is in the patch, but nothing else about an addition is.
std::vector<std::string> changed_additions(const PatchSide& before, const PatchSide& after) {
  if (!before.summary.inventory || !after.summary.inventory) {
    return {};
  }
  std::vector<std::string> names;
  for (const explain::Change& change : explain::compare_inventories(
           {.additions = before.summary.inventory->additions}, {.additions = after.summary.inventory->additions})) {
    const bool comes_or_goes =
        change.kind == explain::Change::Kind::added || change.kind == explain::Change::Kind::removed;
    if (comes_or_goes || (change.subject != "(file)" && change.subject != "(code)")) {
      names.push_back(change.file);
    }
  }
  return names;
}

}  // namespace

VenvPatch patch_between(const PatchRequest& request, Observer& observer) {
  const auto* first = std::get_if<BuildRequest>(&request.sides.front());
  const auto* second = std::get_if<BuildRequest>(&request.sides.back());
  if (first != nullptr && second != nullptr && first->venv.real_path == second->venv.real_path) {
    return {};  // The second session would wait for the first.
  }
  Cache cache(std::nullopt);
  Memo memo;
  Workspace workspace{cache, memo, observer.progress, request.jobs};
  std::array<PatchSide, 2> sides;
  observer.begin("reading the sides");
  for (std::size_t i = 0; i < sides.size(); ++i) {
    if (const auto* place = std::get_if<Endpoint>(&request.sides[i])) {
      read_stored_side(*place, request.jobs, sides[i]);
    } else {
      read_venv_side(std::get<BuildRequest>(request.sides[i]), observer, sides[i]);
    }
  }
  const std::size_t whole = sides[0].summary.image ? 1 : 0;
  const SameFiles same = sides[whole].summary.image ? SameFiles() : find_same_files(sides[whole], sides[1 - whole]);

  observer.begin("comparing");
  const TemporaryDirectory scratch;
  const std::string root = request.root.value_or(join_path("/", contents::image_prefix));
  std::array<exports::VenvContents, 2> venvs;
  std::set<std::string> edited;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    PatchSide& side = sides[i];
    if (const auto& image = side.summary.image) {
      side.files =
          exports::files_of_image(*image, held(side.summary.inventory), layers_to_fetch(side, sides[1 - i], same),
                                  scratch.path() / std::to_string(i), workspace);
    }
    std::erase_if(side.files.entries, [&](const Entry& entry) { return same.paths.contains(entry.path); });
    edited.insert(side.files.edited.begin(), side.files.edited.end());
    venvs[i] = exports::contents_at(root, std::move(side.files), workspace);
    std::erase_if(venvs[i].entries, is_made_by_restore);
  }
  VenvPatch patch = compare_contents(venvs, edited, workspace);
  patch.additions = changed_additions(sides[0], sides[1]);
  return patch;
}

}  // namespace cswbuild::pipeline

#include "pipeline/patch.h"

#include <algorithm>

#include "contents/entries.h"
#include "export/venv/contents.h"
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

/// What the inventories show to be the same on both sides, so that it need be neither fetched nor read.
struct SameFiles {
  std::set<std::string> packages;
  std::set<std::string> paths;  ///< Those of the packages' files.
  bool has_same_rest = false;   ///< Whether the unowned files and the additions are the same too.
};

bool have_same_rest(const imagebuild::Inventory& one, const imagebuild::Inventory& other) {
  const auto is_same = [](const auto& first, const auto& second) { return first.hash == second.hash; };
  return one.unowned && one.unowned == other.unowned && std::ranges::equal(one.additions, other.additions, is_same);
}

/// `whole` is a side that has all its files. A package counts only if it has a `RECORD` that says which are its own.
SameFiles find_same_files(const PatchSide& whole, const PatchSide& other) {
  if (!whole.summary.inventory || !other.summary.inventory) {
    return {};
  }
  const imagebuild::Inventory& one = *whole.summary.inventory;
  SameFiles same{.has_same_rest = have_same_rest(one, *other.summary.inventory)};
  for (const Entry& record : whole.files.entries) {
    const std::string_view info = name_of(parent_of(record.path));
    if (name_of(record.path) != "RECORD" || !info.ends_with(".dist-info") || record.kind != FileKind::regular ||
        name_of(parent_of(parent_of(record.path))) != "site-packages") {
      continue;
    }
    const std::string name = pyspec::normalise_name(info.substr(0, info.find('-')));
    const auto* mine = value_at(one.packages, name);
    const auto* theirs = value_at(other.summary.inventory->packages, name);
    if (mine != nullptr && theirs != nullptr && !mine->hash.empty() && mine->hash == theirs->hash &&
        mine->purl.empty() && mine->inherited_from.empty() && theirs->inherited_from.empty()) {
      same.packages.insert(name);
      for (const pyspec::RecordRow& row :
           pyspec::parse_record(read_all(*record.open(), pyspec::record_size_limit, record.path))) {
        same.paths.insert(join_path(parent_of(parent_of(record.path)), row.path));
      }
    }
  }
  return same;
}

void drop_same_files(const SameFiles& same, const imagebuild::Inventory& inventory, Entries& entries) {
  const bool drops_rest = same.has_same_rest && inventory.unowned;
  std::erase_if(entries, [&](const Entry& entry) {
    const std::string_view path = contents::without_prefix(entry.path);
    const std::string_view source = relative_to(path, "src").value_or("");
    const std::string project(source.substr(0, source.find('/')));
    return same.paths.contains(entry.path) ||
           (same.packages.contains(project) && inventory.packages.at(project).editable) ||
           (drops_rest && (held(inventory.unowned).contains(std::string(path)) ||
                           contents::is_restored_addition(path) || name_of(path).starts_with("00-included.")));
  });
}

/// Two images can differ only in the layers that one of them lacks.
std::vector<std::size_t> layers_to_fetch(const PatchSide& side, const PatchSide& other, const SameFiles& same) {
  const imagebuild::Inventory& inventory = held(side.summary.inventory);
  std::vector<std::size_t> layers = exports::venv_layers(inventory);
  std::erase_if(layers, [&](std::size_t i) {
    const imagebuild::PublishedLayer& layer = side.summary.layers.at(i);
    const auto is_it = [&](const auto& each) { return each.descriptor.digest == layer.descriptor.digest; };
    const auto is_same = [&](const std::string& name) { return same.packages.contains(name); };
    const bool may_hold_rest = (layer.packages.empty() && layer.name != "scaffolding") || layer.name == "the rest";
    return other.summary.image ? std::ranges::any_of(other.summary.layers, is_it)
                               : std::ranges::all_of(layer.packages, is_same) && (same.has_same_rest || !may_hold_rest);
  });
  return layers;
}

/// `restore` writes these for the folder that it is given.
bool is_made_by_restore(const Entry& entry) {
  const std::string_view path = contents::without_prefix(entry.path);
  return path == "lib64" || relative_to(path, "conda-meta");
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
  for (std::size_t i = 0; i < sides.size(); ++i) {
    PatchSide& side = sides[i];
    if (const auto& image = side.summary.image) {
      side.files =
          exports::files_of_image(*image, held(side.summary.inventory), layers_to_fetch(side, sides[1 - i], same),
                                  scratch.path() / std::to_string(i), workspace);
    }
    if (const auto& inventory = side.summary.inventory) {
      drop_same_files(same, *inventory, side.files.entries);
    }
    venvs[i] = exports::contents_at(root, std::move(side.files), workspace);
    std::erase_if(venvs[i].entries, is_made_by_restore);
  }
  VenvPatch patch{explain::make_patch(venvs[0].entries, venvs[1].entries, workspace)};
  std::ranges::copy_if(patch.patched, std::back_inserter(patch.naming_root), [&](const std::string& path) {
    return std::ranges::any_of(venvs,
                               [&](const auto& venv) { return venv.relocated.contains(contents::under_prefix(path)); });
  });
  return patch;
}

}  // namespace cswbuild::pipeline

#include "export/sif/base.h"

#include <fmt/core.h>

#include "base/image/inspect.h"
#include "base/image/root_filesystem.h"
#include "export/sif/assignments.h"
#include "export/sif/squashfs.h"
#include "support/cache/serialise.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

SifPartition root_partition(const SifTable& table) {
  const std::vector<SifPartition> partitions = table.partitions();
  const auto root = std::ranges::find(partitions, SifPartition::Role::primary, &SifPartition::role);
  if (root == partitions.end() || !root->is_squashfs) {
    throw Error::malformed("it has no plain squashfs root, as an encrypted SIF or an OCI-SIF has none");
  }
  if (std::ranges::count(partitions, SifPartition::Role::overlay, &SifPartition::role) > 0) {
    throw Error::malformed("it has an overlay already, whose files the checks would not see");
  }
  return *root;
}

/// Those variables that decide which Python and which libraries are found. No script is run.
std::vector<std::string> sif_variables(const SquashfsPlace& place) {
  const SquashfsReader reader(place);
  std::vector<SquashfsMember> members = reader.list("/.singularity.d/env");
  std::vector<SquashfsMember*> wanted;
  for (SquashfsMember& member : members) {
    if (member.file.kind == FileKind::regular && member.path.ends_with(".sh") && member.size < MiB) {
      wanted.push_back(&member);
    }
  }
  std::string scripts;
  reader.read(wanted, [&](SquashfsMember&, std::string_view text) { scripts.append(text).append("\n"); });
  std::vector<std::string> variables;
  for (const std::string name : {"PATH", "LD_LIBRARY_PATH"}) {
    if (const std::string folders = assigned_folders(scripts, name); !folders.empty()) {
      variables.push_back(fmt::format("{}={}", name, folders));
    }
  }
  return variables;
}

void fill_from_squashfs(const SquashfsPlace& place, base::RootFilesystem& tree) {
  const SquashfsReader reader(place);
  std::vector<SquashfsMember> members = reader.list("");
  std::vector<SquashfsMember*> wanted;
  for (SquashfsMember& member : members) {
    if (member.file.kind == FileKind::regular && base::is_worth_summary(member.path)) {
      wanted.push_back(&member);
    }
  }
  reader.read(wanted, [](SquashfsMember& member, std::string_view bytes) {
    member.file.summary = base::summarise_file(member.path, member.size, *open_bytes(std::string(bytes)));
  });
  tree.add_layer();
  for (SquashfsMember& member : members) {
    tree.add(member.path, std::move(member.file));
  }
}

}  // namespace

SifBase SifBase::open(const fs::path& path) {
  File file = File::open(path);
  try {
    SifTable table = SifTable::read(file);
    SifPartition root = root_partition(table);
    return {std::move(file), std::move(table), std::move(root)};
  } catch (const Error& error) {
    throw Error(Failure::usage, fmt::format("`{}` cannot be a base: {}", path.native(), error.what()),
                "name an image as `apptainer build` or `singularity build` makes it");
  }
}

base::Base read_sif_base(const fs::path& path, const pyspec::Target& venv, Cache& cache) {
  constexpr std::string_view section = "sif-variables-v1";
  const SifBase base = SifBase::open(path);
  const SquashfsPlace place{path, base.root.offset};
  const std::string name = Fingerprint::of_file(path.native(), base.file.stat()).with(program_salt()).hex();
  try {
    std::optional<std::string> variables = cache.get(section, name);
    if (!variables) {
      variables = serialise(sif_variables(place));
      cache.put(section, name, *variables);
    }
    registry::ImageConfig config{.platform = {.architecture = base.table.architecture()},
                                 .environment = deserialise<std::vector<std::string>>(*variables)};
    return base::inspect_files({.config = std::move(config)}, name, venv.python, venv.free_threaded, cache,
                               [place](auto& tree) { fill_from_squashfs(place, tree); });
  } catch (const Error& error) {
    throw error.within(fmt::format("the base `{}`", path.native()));
  }
}

}  // namespace cswbuild::exports

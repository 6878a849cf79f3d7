#include "export/sif/filesystem.h"

#include <set>

#include "base/image/flatten.h"
#include "contents/entries.h"
#include "export/sif/output.h"
#include "export/sif/runtime.h"
#include "export/sif/squashfs.h"
#include "imagebuild/layer/tar.h"
#include "support/fs/temporary.h"
#include "support/held.h"

namespace cswbuild::exports {

Entries filesystem_entries(const imagebuild::Draft& draft, pyspec::MinorVersion python, Beneath beneath) {
  Entries entries;
  for (const contents::Bundle& bundle : draft.bundles) {
    append(entries, bundle.entries);
  }
  std::for_each(draft.host_layers.rbegin(), draft.host_layers.rend(),
                [&](const base::HostLayer& layer) { append(entries, layer.entries); });
  const contents::BasePython base_python = base::python_or_placeholder(draft.base.facts, python);
  append(entries, precedence_entries(base_python, python, draft.additions));
  if (beneath == Beneath::image) {
    append(entries, runtime_entries(draft.base, imagebuild::variables_of(draft)));
  } else if (beneath == Beneath::mounted_sif) {
    entries.push_back(Entry::symlink(std::string(overlay_mark.substr(1)), base_python.executable));
  }
  contents::sort_without_repeats(entries);
  return entries;
}

void write_base_beneath(const Entries& entries, const base::Base& base, const std::optional<SifBase>& sif,
                        std::int64_t epoch, Cache& cache, const Sink& output) {
  std::set<std::string_view> taken;
  for (const Entry& entry : entries) {
    std::string_view path = relative_to(entry.path, contents::image_prefix) ? base.facts.real_prefix : entry.path;
    while (!path.empty() && taken.insert(path).second) {
      path = parent_of(path);
    }
  }
  const auto is_hidden = [&](std::string_view path) {
    return taken.contains(path) || relative_to(path, base.facts.real_prefix);
  };
  if (sif) {
    SquashfsReader({sif->file.path(), sif->root.offset}).write_as_tar(is_hidden, output);
  } else {
    const TemporaryDirectory spool(cache.root());
    base::flatten_image(held(base.image), spool.path(), epoch, is_hidden, output);
  }
}

void write_entries(const Entries& entries, const base::BaseFacts& base, std::int64_t epoch, Workspace& workspace,
                   const Sink& output) {
  const std::uint64_t size = total_size(entries);
  workspace.progress.bytes_to_pack += size;
  PackingMeter meter(workspace.progress, size);
  imagebuild::write_tar(entries, base, epoch, workspace.memo, [&](std::string_view bytes) {
    output(bytes);
    meter.count(bytes.size());
  });
  meter.finish();
}

}  // namespace cswbuild::exports

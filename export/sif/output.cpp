#include "export/sif/output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/image/root_filesystem.h"
#include "contents/bytecode/bytecode.h"
#include "export/content_key.h"
#include "export/sif/base.h"
#include "export/sif/filesystem.h"
#include "export/sif/squashfs.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/held.h"
#include "support/sha256.h"
#include "support/text/encoding.h"

namespace cswbuild::exports {
namespace {

/// Our partition is named by this and a hash of all that went into the file.
constexpr std::string_view own_partition_prefix = "cswbuild-";

/// That of an overlay which has the `overlay_mark`. Those of the first release do not.
constexpr std::string_view marked_partition_prefix = "cswbuild-overlay-";

/// An overlay of its own is a bare squashfs, since Apptainer would try to write in a SIF. Its name is in a last block.
constexpr std::size_t overlay_label_size = 4096;

std::optional<std::string> overlay_label(const File& file) {
  const std::uint64_t size = file.stat().size;
  const std::string label =
      size > overlay_label_size ? file.read_at(size - overlay_label_size, overlay_label_size) : "";
  return label.starts_with(own_partition_prefix) ? std::optional(label.substr(0, label.find('\0'))) : std::nullopt;
}

void label_overlay(const fs::path& path, std::string name) {
  File file = File::open(path, O_WRONLY | O_APPEND);
  name.resize(overlay_label_size);
  file.write(name);
  file.close();
}

/// None if the path leads to no SIF.
std::vector<SifPartition> partitions_at(const fs::path& path) {
  try {
    return stat_file(path) ? SifTable::read(File::open(path)).partitions() : std::vector<SifPartition>();
  } catch (const Error&) {
    return {};
  }
}

/// The name of our partition, if the file is our overlay, or a whole SIF to which nobody has added another.
std::optional<std::string> own_partition_name(const fs::path& path) {
  if (const auto stat = stat_path(path); !stat || stat->kind != FileKind::regular) {
    return std::nullopt;
  }
  if (const File file = File::open(path); file.read_at(0, 4) == "hsqs") {
    return overlay_label(file);
  }
  const std::vector<SifPartition> partitions = partitions_at(path);
  const auto last = std::ranges::max_element(partitions, {}, &SifPartition::offset);
  const bool is_own = last != partitions.end() && last->name.starts_with(own_partition_prefix);
  return is_own ? std::optional(last->name) : std::nullopt;
}

std::string content_name(const std::string& partition_name) {
  return fmt::format("csw-{}.sif", partition_name.substr(partition_name.rfind('-') + 1, 16));
}

/// An overlay would only add to it, and leave its packages to be imported.
bool holds_a_venv(const base::Base& base) {
  base::RootFilesystem files;
  if (base.facts.folders.contains(base.facts.real_prefix)) {
    base.list_files(files);
  }
  return files.find(contents::under_prefix("bin")) != nullptr;
}

std::string base_identity(const base::Base& base, const std::optional<SifBase>& sif, bool flatten) {
  if (sif) {
    // A reproducible build leaves neither a UUID nor a date in the table.
    return fmt::format("{} {} {}", flatten, sif->file.stat().mtime_ns, sif->table.bytes());
  }
  return base.image ? base.image->raw_manifest.digest().text() : "host";
}

std::string partition_hash(const std::string& base, const Entries& entries, const Stamp& stamp, Workspace& workspace) {
  const std::vector<std::string> keys = content_keys(entries, stamp, workspace);
  Sha256 hash;
  hash.update(fmt::format("sif-1 {} {} {}", stamp.epoch, stamp.bytecode, base));
  for (std::size_t i = 0; i < entries.size(); ++i) {
    hash.update(fmt::format("{}:{}{}\n", entries[i].path.size(), entries[i].path, keys[i]));
  }
  return to_hex(hash.finish());
}

/// The kernel or the file server does the copying where it can, and may share the blocks.
void copy_start(const File& from, File& to, std::uint64_t size) {
  off64_t done = 0;
  while (std::cmp_less(done, size)) {
    const std::uint64_t left = size - static_cast<std::uint64_t>(done);
    const std::uint64_t step = std::min(left, 256 * MiB);
    // glibc has no wrapper for this call before 2.27.
    if (::syscall(SYS_copy_file_range, from.descriptor(), &done, to.descriptor(), nullptr, step, 0U) <= 0) {
      const std::string bytes = from.read_at(static_cast<std::uint64_t>(done), std::min(left, 4 * MiB));
      if (bytes.empty()) {
        throw Error(Failure::unfinished, fmt::format("`{}` changed while it was read", from.path()), "run it again");
      }
      to.write(bytes);
      done += static_cast<off64_t>(bytes.size());
    }
  }
}

/// Puts the base, if any, and the table in front of the filesystem that is in `file` already.
void enclose_partition(File& file, const SifBase* copied, SifTable table, SifPartition partition, std::int64_t epoch) {
  // Only a new descriptor is sure to see, over NFS, what another process wrote.
  const std::uint64_t size = File::open(file.path()).stat().size;
  if (size <= partition.offset) {
    throw Error(Failure::unfinished, "`mksquashfs` wrote no filesystem", "check that squashfs-tools works");
  }
  partition.size = size - partition.offset;
  if (copied != nullptr) {
    copy_start(copied->file, file, table.end());
    partition.group = copied->root.group;
  }
  table.add(partition, epoch);
  if (::lseek(file.descriptor(), 0, SEEK_SET) != 0) {
    throw Error::system("write", file.path(), errno);
  }
  file.write(table.bytes());
}

}  // namespace

std::optional<std::string> overlay_mark_of(const fs::path& path) {
  for (const SifPartition& partition : partitions_at(path)) {
    if (partition.role == SifPartition::Role::overlay && partition.name.starts_with(own_partition_prefix)) {
      return partition.name.starts_with(marked_partition_prefix)
                 ? std::string(overlay_mark)
                 : fmt::format("/{}/bin/python", contents::image_prefix);
    }
  }
  return std::nullopt;
}

std::optional<std::string> content_name_of(const fs::path& path) {
  const auto name = own_partition_name(path);
  return name ? std::optional(content_name(*name)) : std::nullopt;
}

void check_sif(const fs::path& path) {
  if (stat_path(path) && !own_partition_name(path)) {
    throw Error(Failure::usage, fmt::format("`{}` exists, and is not as cswbuild wrote it", path.native()),
                "remove it, or name another file");
  }
}

Sif write_sif(const SifOptions& options, const imagebuild::Draft& draft, const scanner::Environment& environment,
              const scanner::Interpreter& interpreter, Workspace& workspace) {
  const auto& [choose_path, base_path, epoch, is_asked_flat] = options;
  const bool flatten = is_asked_flat || (base_path && holds_a_venv(draft.base));
  const auto base = base_path ? std::optional(SifBase::open(*base_path)) : std::nullopt;
  const SifBase* beneath = base && !flatten ? &*base : nullptr;
  const SifBase* copied = beneath != nullptr && beneath->takes_a_partition() ? beneath : nullptr;

  contents::Bytecode bytecode(environment, interpreter, epoch, workspace);
  const Entries sources = filesystem_entries(
      draft, interpreter.target.python, base ? (flatten ? Beneath::flat_sif : Beneath::mounted_sif) : Beneath::image);
  const Stamp stamp{.epoch = epoch, .bytecode = bytecode.fingerprint().hex()};
  const std::string name = std::string(beneath != nullptr ? marked_partition_prefix : own_partition_prefix) +
                           partition_hash(base_identity(draft.base, base, flatten), sources, stamp, workspace);
  const fs::path path = choose_path(content_name(name));
  Sif sif = beneath != copied ? Sif{.path = held(base_path), .overlay = path} : Sif{.path = path};
  sif.needs_overlay = beneath != nullptr;
  sif.is_new = own_partition_name(path) != name;
  if (sif.is_new) {
    const fs::path mksquashfs = find_squashfs_tool("mksquashfs");
    make_directories(path.parent_path());
    AtomicFile file(path.parent_path(), 0777);
    const Entries entries = bytecode.add_to(sources);
    bytecode.prepare({&sources});
    const std::string architecture = registry::Platform::of_machine(interpreter.target.machine).architecture;
    const SifTable table = copied != nullptr ? copied->table : SifTable::empty(architecture, epoch);
    const std::uint64_t offset = sif.overlay ? 0 : table.next_offset();
    const bool flattens = draft.base.image && !sif.needs_overlay;
    make_squashfs(mksquashfs, {file.file().path(), offset}, {epoch, flattens, workspace.jobs}, [&](const Sink& tar) {
      if (flattens) {
        write_base_beneath(entries, draft.base, base, options.epoch, workspace.cache, tar);
      }
      write_entries(entries, draft.base.facts, options.epoch, workspace, tar);
    });
    bytecode.save();
    if (sif.overlay) {
      label_overlay(file.file().path(), name);
    } else {
      const auto role = sif.needs_overlay ? SifPartition::Role::overlay : SifPartition::Role::primary;
      enclose_partition(file.file(), copied, table, {.role = role, .offset = offset, .name = name}, epoch);
    }
    check_sif(path);
    file.commit(path);
  }
  sif.size = File::open(path).stat().size;
  return sif;
}

}  // namespace cswbuild::exports

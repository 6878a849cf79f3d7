#include "export/dir/conversion.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/image/flatten.h"
#include "base/own_python.h"
#include "contents/bytecode/bytecode.h"
#include "contents/entries.h"
#include "export/dir/division.h"
#include "export/dir/outside.h"
#include "export/dir/relocation.h"
#include "export/dir/tree.h"
#include "imagebuild/options.h"
#include "pyspec/name.h"
#include "support/archive/tar_reader.h"
#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/text.h"
#include "support/threads/produced.h"

namespace cswbuild::exports {
namespace {

using BundleKind = contents::Bundle::Kind;

/// The kind of bundle that a path belongs in, and the package that it seems to be of. Who owned it is not on record.
std::pair<BundleKind, std::string> guess_bundle(std::string_view path, const contents::PrefixLayout& layout) {
  const auto first_name = [](std::string_view rest) { return std::string(rest.substr(0, rest.find_first_of("/.-"))); };
  const std::string_view inner = contents::without_prefix(path);
  if (inner.starts_with("added/root/") || inner.starts_with("added/libraries/")) {
    return {BundleKind::added_binaries, ""};
  }
  if (inner.starts_with("added/")) {
    return {inner.starts_with("added/code") ? BundleKind::added_code : BundleKind::added_files, ""};
  }
  if (const auto rest = relative_to(inner, "src")) {
    return {BundleKind::editable, std::string(rest->substr(0, rest->find('/')))};
  }
  for (const std::string& site : layout.site_folders) {
    if (const auto rest = relative_to(inner, site); rest && contains(*rest, "/") && !rest->starts_with("__")) {
      return {BundleKind::package, pyspec::normalise_name(first_name(*rest))};
    }
  }
  return {BundleKind::scaffolding, ""};
}

std::vector<contents::Bundle> in_bundles(Entries sorted, const contents::PrefixLayout& layout) {
  std::map<std::pair<BundleKind, std::string>, Entries> groups;
  for (Entry& entry : sorted) {
    groups[guess_bundle(entry.path, layout)].push_back(std::move(entry));
  }
  std::vector<contents::Bundle> bundles;
  for (auto& [key, entries] : groups) {
    contents::Bundle& bundle = bundles.emplace_back(contents::Bundle{.kind = key.first, .entries = std::move(entries)});
    bundle.packages.assign(key.second.empty() ? 0 : 1, key.second);
    bundle.name = bundle.is_added() ? "additions" : "";
  }
  return bundles;
}

void date_bytecode(Entries& sorted, std::optional<std::int64_t> date) {
  for (Entry& entry : sorted) {
    if (const Entry* source =
            entry.kind == FileKind::regular ? contents::source_of_bytecode(entry.path, sorted) : nullptr) {
      entry = contents::with_source_date(entry, source->size, date);
    }
  }
}

/// The link that gives the start-up a second name has bytecode of its own, which is left over once the link is gone.
void drop_bytecode_of_startup(Entries& sorted) {
  std::set<std::string> left_over;
  for (const Entry& entry : sorted) {
    if (contains(entry.path, "customize.cpython-") && contents::source_of_bytecode(entry.path, sorted) == nullptr) {
      left_over.insert(entry.path);
    }
  }
  std::erase_if(sorted, [&](const Entry& entry) { return left_over.contains(entry.path); });
}

std::vector<contents::Addition> additions_in(const imagebuild::Inventory& inventory) {
  std::vector<contents::Addition> additions;
  additions.reserve(inventory.additions.size());
  for (const imagebuild::InventoryAddition& added : inventory.additions) {
    additions.push_back({added.kind, added.name, added.value});
  }
  return additions;
}

bool is_added_file(std::string_view path, const imagebuild::Inventory& inventory) {
  return std::ranges::any_of(inventory.additions, [&](const imagebuild::InventoryAddition& added) {
    return added.kind == contents::Addition::Kind::file && relative_to(path, trim(added.value, "/"));
  });
}

/// Keeps the bytes of an image's files in a scratch folder. The small ones share one file there, because a file server
/// would take several requests to make, read and remove each.
class UnpackedFiles {
 public:
  explicit UnpackedFiles(const fs::path& folder)
      : folder_(folder),
        shared_(std::make_shared<File>(File::open(folder / "small", O_RDWR | O_CREAT | O_EXCL, 0600))) {}

  /// The entry can be opened after the next `flush`.
  Entry add(const ArchiveMember& member, Reader& body) {
    if (member.size > MiB) {
      return add_own_file(member, body);
    }
    std::string bytes = read_all(body, MiB, member.path);
    const std::string_view folder = name_of(parent_of(member.path));
    if (folder != "bin" && folder != "site-packages" && !member.path.ends_with("/direct_url.json")) {
      return add_to_shared_file(member, bytes);
    }
    // In these places, a file that a build rewrote to name the prefix is held in memory, as it was then, and any other
    // is a file on disk. Relocation tells them apart by that.
    return contains(bytes, contents::image_prefix) ? Entry::bytes(member.path, std::move(bytes), member.mode)
                                                   : add_own_file(member, *open_bytes(std::move(bytes)));
  }

  void flush() {
    shared_->write(unwritten_);
    written_ += unwritten_.size();
    unwritten_.clear();
  }

 private:
  Entry add_own_file(const ArchiveMember& member, Reader& body) {
    const fs::path file = folder_ / fmt::format("file-{}", ++own_files_);
    File copy = File::open(file, O_WRONLY | O_CREAT | O_EXCL, 0600 | (member.mode & 0111));
    drain(body, [&](std::string_view piece) { copy.write(piece); });
    copy.close();
    return Entry::file(member.path, file, held(stat_file(file)));
  }

  Entry add_to_shared_file(const ArchiveMember& member, std::string_view bytes) {
    const Opener open = [file = shared_, offset = written_ + unwritten_.size(), size = bytes.size()] {
      return open_bytes(file->read_at(offset, size));
    };
    unwritten_ += bytes;
    if (unwritten_.size() >= MiB) {
      flush();
    }
    return {.path = member.path,
            .mode = (member.mode & 0111) != 0 ? 0755U : 0644U,
            .size = bytes.size(),
            .fingerprint = Fingerprint::of(bytes),
            .source = open};
  }

  fs::path folder_;
  std::size_t own_files_ = 0;
  std::shared_ptr<File> shared_;
  std::uint64_t written_ = 0;
  std::string unwritten_;
};

/// The prefix, the added files, and the base's libraries, sorted.
Entries unpack_image(const base::Base& whole, const imagebuild::Inventory& inventory, const fs::path& scratch) {
  const std::string& prefix = whole.facts.real_prefix;
  const auto is_hidden = [&](std::string_view path) {
    return !relative_to(path, prefix) && !is_added_file(path, inventory) && !contains(name_of(path), ".so") &&
           name_of(path) != contents::base_hook_file_name;
  };
  const auto flat = open_produced([&](const Sink& output) {
    base::flatten_image(held(whole.image), scratch, imagebuild::default_epoch, is_hidden, output);
    output(std::string(KiB, '\0'));
  });
  UnpackedFiles files(scratch);
  std::map<std::string, Entry> by_path;
  for (TarReader tar(*flat); auto member = tar.next();) {
    const std::string path(trim(member->path, "/"));
    Entry entry = member->hard_link                   ? by_path.at(*member->hard_link)
                  : member->kind == FileKind::regular ? files.add(*member, tar)
                  : member->kind == FileKind::symlink ? Entry::symlink({}, member->link_target)
                                                      : Entry::directory({});
    const auto inner = relative_to(path, prefix);
    entry.path = inner ? join_path(contents::image_prefix, *inner) : path;
    by_path.emplace(path, std::move(entry));
  }
  files.flush();
  Entries entries;
  std::ranges::transform(by_path, std::back_inserter(entries), [](auto& named) { return std::move(named.second); });
  contents::sort_without_repeats(entries);
  return entries;
}

/// The base's hook ends with a call that lists the site folders.
contents::PrefixLayout layout_of(const Entries& entries, pyspec::MinorVersion python) {
  contents::PrefixLayout layout{.python = python,
                                .own_site_folder = fmt::format("lib/python{}/site-packages", python.text())};
  for (const Entry& entry : entries) {
    if (name_of(entry.path) == contents::base_hook_file_name && entry.kind == FileKind::regular) {
      const std::string hook = read_all(*entry.open(), MiB, entry.path);
      const std::string_view call = std::string_view(hook).substr(std::min(hook.rfind("(["), hook.size()));
      for (const std::string_view word : split(call.substr(0, call.find(']')), "\\\"")) {
        if (const auto folder = relative_to(word, fmt::format("/{}", contents::image_prefix))) {
          layout.site_folders.emplace_back(*folder);
        }
      }
    } else if (name_of(entry.path) == contents::guard_file_name) {
      layout.own_site_folder = parent_of(contents::without_prefix(entry.path));
    }
  }
  if (layout.site_folders.empty()) {
    layout.site_folders = {layout.own_site_folder};
  }
  return layout;
}

}  // namespace

FinishedDraft draft_of_snapshot(const fs::path& snapshot, base::Base base, std::int64_t epoch, unsigned jobs) {
  SnapshotRecord record = read_record(snapshot);
  if (!record.layout.own_python.empty()) {
    base::adopt_own_python(record.layout, base);
  }
  const contents::BasePython python = base::python_or_placeholder(base.facts, record.layout.python);
  Entries entries = contents::python_scaffolding(record.layout, python);
  Entries own = as_in_image(read_tree(snapshot, jobs), snapshot);
  std::erase_if(own, is_only_for_snapshots);
  append(entries, std::move(own));
  for (const fs::path& part : parts_of(snapshot)) {
    append(entries, as_in_image(read_tree(part, jobs), part));
  }
  contents::sort_without_repeats(entries);
  drop_bytecode_of_startup(entries);
  entries = move_out_of_prefix(std::move(entries), record.placements, base);
  date_bytecode(entries, epoch);
  imagebuild::Inventory inventory = held(std::move(record.inventory));
  return {{.base = std::move(base),
           .bundles = in_bundles(std::move(entries), record.layout),
           .additions = additions_in(inventory)},
          record.layout,
          inventory};
}

FinishedDraft draft_of_image(const base::Base& whole, imagebuild::Inventory inventory, const fs::path& scratch) {
  Entries entries = unpack_image(whole, inventory, scratch);
  date_bytecode(entries, std::nullopt);
  const contents::PrefixLayout layout = layout_of(entries, whole.facts.target.python);
  Entries inside;
  contents::Bundle added_files{.kind = BundleKind::added_files};
  contents::Bundle library_links{.kind = BundleKind::added_binaries};
  base::HostLayer system;
  for (const Entry& entry : entries) {
    const bool is_inside = relative_to(entry.path, contents::image_prefix).has_value();
    if (is_inside && entry.kind == FileKind::directory &&
        !contents::entries_starting(entries, entry.path + "/").empty()) {
      continue;
    }
    (is_inside                                                                 ? inside
     : is_added_file(entry.path, inventory)                                    ? added_files.entries
     : entry.link_target().starts_with("/" + contents::under_prefix("added/")) ? library_links.entries
                                                                               : system.entries)
        .push_back(entry);
  }
  imagebuild::Draft draft{.base = whole,
                          .host_layers = {std::move(system)},
                          .bundles = in_bundles(std::move(inside), layout),
                          .additions = additions_in(inventory)};
  append(draft.bundles, {std::move(added_files), std::move(library_links)});
  return {std::move(draft), layout, std::move(inventory)};
}

}  // namespace cswbuild::exports

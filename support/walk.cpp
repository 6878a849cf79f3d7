#include "support/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <deque>
#include <future>
#include <utility>

#include "support/stat_many.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"
#include "support/threads/resource_limits.h"

namespace cswbuild::inline support {
namespace {

/// One folder's children. A subfolder is there with a slash at the end of its path, which sorts it where its
/// files belong.
struct Listing {
  std::string prefix;  ///< The folder's path with a slash at its end; empty for the root.
  std::vector<TreeFile> children;
  std::size_t first_subfolder = 0;  ///< The subfolders' listings follow one another from here.
  bool readable = true;
};

/// Some filesystems do not say in a listing what is a folder.
bool is_subfolder(int folder, const dirent64& child) {
  struct stat raw{};
  return child.d_type == DT_UNKNOWN
             ? ::fstatat(folder, child.d_name, &raw, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(raw.st_mode)
             : child.d_type == DT_DIR;
}

/// `readdir` would cost three more calls for each folder. False if the listing broke off.
template <class Visit>
bool for_each_child(const File& folder, Visit visit) {
  alignas(dirent64) std::array<char, 32 * KiB> batch;
  long size = 0;
  while ((size = ::syscall(SYS_getdents64, folder.descriptor(), batch.data(), batch.size())) > 0) {
    for (long at = 0; at < size;) {
      const auto& child = *reinterpret_cast<const dirent64*>(&batch[at]);
      at += child.d_reclen;
      if (const std::string_view name = child.d_name; name != "." && name != "..") {
        visit(child);
      }
    }
  }
  return size == 0;
}

void list_folder(const File& root, const SkipPath& skip, Listing& listing) {
  const char* name = listing.prefix.empty() ? "." : listing.prefix.c_str();
  const File folder(::openat(root.descriptor(), name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), {});
  if (folder.descriptor() < 0 && errno != EACCES && errno != ENOENT) {
    throw Error::system("list", fs::path(root.path()) / name, errno);
  }
  const auto add = [&](const dirent64& child) {
    const std::string_view child_name = child.d_name;
    std::string path;
    path.reserve(listing.prefix.size() + child_name.size() + 1);
    path.append(listing.prefix).append(child_name);
    if (skip && skip(path)) {
      return;
    }
    if (is_subfolder(folder.descriptor(), child)) {
      listing.children.push_back({.path = std::move(path += '/'), .stat = {.kind = FileKind::directory}});
    } else {
      listing.children.push_back({.path = std::move(path)});
    }
  };
  if (folder.descriptor() < 0 || !for_each_child(folder, add)) {
    listing.readable = false;
  }
  std::ranges::sort(listing.children, {}, &TreeFile::path);
}

std::string read_link(const File& root, const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = ::readlinkat(root.descriptor(), path.c_str(), target.data(), target.size());
  return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

/// Gives each file its `stat`, and each link its target. A file that has gone since it was listed loses its path.
void describe_files(const File& root, const std::vector<Listing*>& listings, unsigned threads) {
  std::vector<const char*> paths;
  std::vector<std::pair<Listing*, TreeFile*>> files;
  for (Listing* listing : listings) {
    for (TreeFile& child : listing->children) {
      if (child.stat.kind != FileKind::directory) {
        paths.push_back(child.path.c_str());
        files.emplace_back(listing, &child);
      }
    }
  }
  const std::vector<StatAnswer> answers = stat_many(root.descriptor(), paths, threads);
  std::vector<TreeFile*> links;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto& [listing, file] = files[i];
    const auto& [stat, cause] = answers[i];
    if (!stat || stat->kind == FileKind::directory) {
      file->path.clear();
      listing->readable = listing->readable && cause == ENOENT;
      continue;
    }
    file->stat = *stat;
    if (stat->kind == FileKind::symlink) {
      links.push_back(file);
    }
  }
  parallel_for(links.size(), threads, [&](std::size_t i) { links[i]->link_target = read_link(root, links[i]->path); });
}

void flatten(std::deque<Listing>& listings, std::size_t index, Tree& tree) {
  Listing& listing = listings[index];
  std::erase_if(listing.children, [](const TreeFile& child) { return child.path.empty(); });
  if (!listing.readable) {
    tree.unreadable.push_back(listing.prefix.substr(0, listing.prefix.size() - 1));
  } else if (listing.children.empty() && index > 0) {
    tree.empty_folders.push_back(listing.prefix.substr(0, listing.prefix.size() - 1));
  }
  std::size_t subfolder = listing.first_subfolder;
  for (TreeFile& child : listing.children) {
    if (child.stat.kind == FileKind::directory) {
      flatten(listings, subfolder++, tree);
    } else {
      tree.files.push_back(std::move(child));
    }
  }
}

}  // namespace

Tree walk(const fs::path& root, unsigned threads, const SkipPath& skip) {
  const File root_folder = File::open(root, O_RDONLY | O_DIRECTORY);
  std::deque<Listing> listings(1);
  std::size_t file_count = 0;
  std::optional<unsigned> in_flight;  // A small tree is not worth timing its server.
  // A server may answer for one folder's files in turn, so the first huge folder is begun while the rest are listed.
  // `stat_many` gives one folder a quarter of the threads.
  constexpr std::size_t huge_folder = 2000;
  std::future<void> of_huge_folder;
  std::vector<Listing*> undescribed;
  for (std::size_t level = 0; level < listings.size();) {
    const std::size_t next_level = listings.size();
    if (next_level - level > threads && !in_flight) {
      in_flight = threads_for_files_in(root, threads);
    }
    parallel_for(next_level - level, in_flight.value_or(threads),
                 [&](std::size_t i) { list_folder(root_folder, skip, listings[level + i]); });
    for (; level < next_level; ++level) {
      Listing& listing = listings[level];
      listing.first_subfolder = listings.size();
      file_count += listing.children.size();
      for (const TreeFile& child : listing.children) {
        if (child.stat.kind == FileKind::directory) {
          listings.push_back({.prefix = child.path});
        }
      }
      if (const unsigned all = std::min(in_flight.value_or(0), most_workers());
          all > threads && listing.children.size() > huge_folder && !of_huge_folder.valid()) {
        of_huge_folder = std::async(std::launch::async | std::launch::deferred, describe_files, std::cref(root_folder),
                                    std::vector{&listing}, all);
        in_flight = all - (all / 4);
      } else {
        undescribed.push_back(&listing);
      }
    }
  }
  if (file_count > 4 * std::size_t{threads} && !in_flight) {
    in_flight = threads_for_files_in(root, threads);
  }
  describe_files(root_folder, undescribed, in_flight.value_or(threads));
  if (of_huge_folder.valid()) {
    of_huge_folder.get();
  }
  Tree tree;
  tree.files.reserve(file_count);
  flatten(listings, 0, tree);
  return tree;
}

const TreeFile* find_file(const std::vector<TreeFile>& files, std::string_view path) {
  const auto found = std::ranges::lower_bound(files, path, std::less<>(), &TreeFile::path);
  return found != files.end() && found->path == path ? &*found : nullptr;
}

}  // namespace cswbuild::inline support

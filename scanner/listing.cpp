#include "scanner/listing.h"

#include <fmt/core.h>

#include <algorithm>

#include "scanner/environment.h"
#include "scanner/folder_copies.h"
#include "support/fs/path.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::scanner {
namespace {

/// Full paths of what a listing had to leave out.
struct Omissions {
  std::vector<std::string> unreadable;
  std::vector<std::string> unshippable;
};

/// Makes a link relative if it stays under `root`, and otherwise gives it the stat of what it leads to.
/// A link to a folder elsewhere keeps that folder's real path as its target.
void settle_link(const std::string& root, TreeFile& link) {
  const std::string path = root + "/" + link.path;
  std::string target = join_path(parent_of(path), link.link_target);
  if (!relative_to(target, root)) {
    link.stat = stat_path(path).value_or(FileStat{});
    link.link_target.clear();
    if (link.stat.kind != FileKind::directory) {
      return;
    }
    std::error_code error;
    target = link.link_target = fs::canonical(path, error);
    link.stat.kind = error ? FileKind::other : FileKind::directory;
  }
  if (const auto inside = relative_to(target, root)) {
    link.stat.kind = FileKind::symlink;
    link.link_target = path_from(parent_of(link.path), *inside);
  }
}

void settle_links(const std::string& root, std::vector<TreeFile>& files, unsigned jobs) {
  std::vector<TreeFile*> links;
  for (TreeFile& file : files) {
    if (file.stat.kind == FileKind::symlink && !is_interpreter(file.path)) {
      links.push_back(&file);
    }
  }
  parallel_for(links.size(), links.size() > jobs ? threads_for_files_in(root, jobs) : jobs,
               [&](std::size_t i) { settle_link(root, *links[i]); });
}

/// Lists the last of `roots`. The others are the folders whose links led to it.
Tree list_through_links(const std::vector<std::string>& roots, unsigned jobs, FolderCopies& copies,
                        Omissions& omissions, const SkipPath& skip = {}) {
  const std::string& root = roots.back();
  Tree tree = walk(root, jobs, [&](std::string_view path) { return is_cached_bytecode(path) || (skip && skip(path)); });
  copies.count(root, tree.files.size() + tree.empty_folders.size() + tree.unreadable.size());
  for (const std::string& folder : tree.unreadable) {
    omissions.unreadable.push_back(join_path(root, folder));
  }
  settle_links(root, tree.files, jobs);

  std::vector<TreeFile> linked;
  for (const TreeFile& file : tree.files) {
    const auto leads_back = [&](const std::string& outer) { return relative_to(outer, file.link_target).has_value(); };
    if (file.stat.kind == FileKind::directory && std::ranges::none_of(roots, leads_back)) {
      std::vector<std::string> deeper = roots;
      deeper.push_back(file.link_target);
      Tree behind = list_through_links(deeper, jobs, copies, omissions);
      if (behind.files.empty()) {
        tree.empty_folders.push_back(file.path);
      }
      for (const std::string& folder : behind.empty_folders) {
        tree.empty_folders.push_back(file.path + "/" + folder);
      }
      for (TreeFile& inner : behind.files) {
        inner.path = file.path + "/" + inner.path;
        linked.push_back(std::move(inner));
      }
    } else if (file.stat.kind == FileKind::directory || file.stat.kind == FileKind::other) {
      omissions.unshippable.push_back(join_path(root, file.path));
    }
  }
  std::erase_if(tree.files, [](const TreeFile& file) {
    return file.stat.kind == FileKind::directory || file.stat.kind == FileKind::other;
  });
  if (!linked.empty()) {
    append(tree.files, std::move(linked));
    std::ranges::sort(tree.files, {}, &TreeFile::path);
  }
  return tree;
}

/// In a layer, a name that starts with `.wh.` orders a deletion.
bool is_whiteout(std::string_view path) {
  return contains(path, "wh.") && (path.starts_with(".wh.") || contains(path, "/.wh."));
}

/// NFS keeps a file that was deleted while open under `.nfs` and 24 hex digits.
bool is_nfs_ghost(std::string_view path) {
  const std::string_view name = name_of(path);
  return name.size() == 28 && name.starts_with(".nfs") && name.find_first_not_of("0123456789abcdef", 4) == name.npos;
}

void drop_unshippable_names(const fs::path& root, Tree& tree, Omissions& omissions) {
  std::erase_if(tree.empty_folders, is_whiteout);
  std::erase_if(tree.files, [&](const TreeFile& file) {
    if (is_whiteout(file.path)) {
      omissions.unshippable.push_back(root / file.path);
      return true;
    }
    return is_nfs_ghost(file.path);
  });
}

/// Leaves the tree as it would be had the hook never been installed.
void drop_hook(Tree& tree) {
  const auto hook = std::ranges::find_if(tree.files, [](const TreeFile& file) {
    return file.path.ends_with(hook_file_name) && name_of(file.path) == hook_file_name;
  });
  if (hook == tree.files.end()) {
    return;
  }
  const std::string folder(parent_of(hook->path));
  std::erase_if(tree.files, [&](const TreeFile& file) {
    return parent_of(file.path) == folder && std::ranges::count(hook_file_names, name_of(file.path)) > 0;
  });
  const auto is_inside = [&](const std::string& path) { return relative_to(path, folder).has_value(); };
  if (std::ranges::none_of(tree.files, is_inside, &TreeFile::path) &&
      std::ranges::none_of(tree.empty_folders, is_inside)) {
    tree.empty_folders.insert(std::ranges::lower_bound(tree.empty_folders, folder), folder);
  }
}

}  // namespace

Tree list_files(const fs::path& root, unsigned jobs, Findings& findings, const SkipPath& skip) {
  Omissions omissions;
  FolderCopies copies;
  Tree tree = list_through_links({root}, jobs, copies, omissions, skip);
  drop_unshippable_names(root, tree, omissions);
  drop_hook(tree);
  std::erase_if(omissions.unreadable, [](const std::string& folder) { return name_of(folder) == "__pycache__"; });
  if (!omissions.unreadable.empty()) {
    findings.push_back({.code = Code::unreadable_folder,
                        .message = fmt::format("cannot list {}", quoted_list(omissions.unreadable)),
                        .hint = "ask the owner to run `chmod -R a+rX` on the venv"});
  }
  if (!omissions.unshippable.empty()) {
    findings.push_back(
        {.code = Code::unshippable_file,
         .message = fmt::format("left out as a broken or circular link, a socket, a pipe or a `.wh.` name: {}",
                                quoted_list(omissions.unshippable)),
         .hint = "remove or rename it, or restore what the link leads to"});
  }
  return tree;
}

}  // namespace cswbuild::scanner

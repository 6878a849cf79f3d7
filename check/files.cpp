#include "check/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "contents/entries.h"
#include "contents/scaffolding.h"
#include "elf/file_view.h"
#include "support/fs/path.h"
#include "support/lookup.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::check {
namespace {

/// A change of mode or owner changes the fingerprint, so a file whose hash is known is still readable.
bool is_denied_to_user(const Entry& entry, Memo& memo) {
  return !memo.knows_sha256_of(entry) && ::faccessat(AT_FDCWD, entry.host_path().c_str(), R_OK, AT_EACCESS) != 0 &&
         errno == EACCES;
}

std::vector<std::size_t> find_unreadable_files(const scanner::Environment& environment, Memo& memo, unsigned jobs) {
  constexpr std::uint32_t readable_by_all = 0444;
  std::vector<std::size_t> doubtful;
  for (const TreeFile& file : environment.files) {
    if ((file.stat.mode & readable_by_all) != readable_by_all && file.stat.kind == FileKind::regular &&
        !scanner::is_cached_bytecode(file.path) && !contents::is_host_scaffolding(environment, file.path)) {
      doubtful.push_back(environment.index_of(file));
    }
  }
  const std::size_t readable = environment.files.size();
  parallel_for(doubtful.size(), threads_for_files_in(environment.root, jobs), [&](std::size_t i) {
    if (!is_denied_to_user(environment.entry(environment.files[doubtful[i]]), memo)) {
      doubtful[i] = readable;
    }
  });
  std::erase(doubtful, readable);
  return doubtful;
}

Finding describe_unreadable_files(const std::string& package, const std::vector<std::string>& paths) {
  return {.code = Code::unreadable_file,
          .package = package,
          .message = fmt::format("you may not read {}, which the image would lack: {}", count_of(paths.size(), "file"),
                                 quoted_list(paths)),
          .hint = "ask the owner to run `chmod -R a+rX` on the venv"};
}

/// `row` is as RECORD spells it. People prune tests to save room, and a `.pyc` can stand in for its source.
bool is_lost_module(const scanner::Environment& environment, std::string_view site, const std::string& row) {
  const std::string path = "/" + row;
  if (row.starts_with("../") || contains(path, "/tests/") || contains(path, "/test/")) {
    return false;
  }
  if (row.ends_with(".py")) {
    return find_file(environment.files, join_path(site, row + "c")) == nullptr;
  }
  return elf::is_library_name(row);
}

/// The links among some bundles, by their absolute paths in the image.
class BundledLinks final : public elf::FileView {
 public:
  struct Link {
    const contents::Bundle* bundle = nullptr;
    const Entry* entry = nullptr;
  };

  explicit BundledLinks(const std::vector<contents::Bundle>& bundles) {
    for (const contents::Bundle& bundle : bundles) {
      for (const Entry& entry : bundle.entries) {
        if (entry.kind == FileKind::symlink) {
          links_.emplace("/" + entry.path, Link{&bundle, &entry});
        }
      }
    }
  }

  const std::string* link_at(const std::string& path) override {
    const Link* link = value_at(links_, path);
    return link != nullptr ? &link->entry->link_target() : nullptr;
  }

  const elf::ElfFacts* elf_at(const std::string& /*path*/) override { return nullptr; }

  [[nodiscard]] const std::map<std::string, Link>& all() const { return links_; }

 private:
  std::map<std::string, Link> links_;
};

bool bundles_have(const std::vector<contents::Bundle>& bundles, const std::string& path) {
  return std::ranges::any_of(bundles,
                             [&](const contents::Bundle& bundle) { return contents::has_path(bundle.entries, path); });
}

/// No import can come of an empty folder, and none ships.
bool leads_to_content(const fs::path& link) {
  std::error_code error;
  const auto stat = stat_path(link);
  return stat && (stat->kind != FileKind::directory || !fs::is_empty(link, error));
}

Finding describe_lost_links(bool work_here, const std::string& package, const std::vector<std::string>& paths) {
  if (work_here) {
    return {.code = Code::missing_link_target,
            .package = package,
            .message = fmt::format("the image would lack the target of {}: {}", count_of(paths.size(), "link"),
                                   quoted_list(paths)),
            .hint = "replace the link with a copy of its target, or do not exclude the package that owns the target"};
  }
  return {.code = Code::dangling_link,
          .package = package,
          .message = fmt::format("{} will lead to no file in the image: {}", count_of(paths.size(), "link"),
                                 quoted_list(paths)),
          .hint = "remove the link, or restore its target"};
}

std::vector<std::string> lost_modules(const scanner::Environment& environment,
                                      const scanner::Distribution& distribution) {
  std::vector<std::string> lost;
  std::ranges::copy_if(distribution.missing, std::back_inserter(lost), [&](const std::string& row) {
    return is_lost_module(environment, parent_of(distribution.info_path), row);
  });
  return lost;
}

}  // namespace

UnreadableFiles check_readable(const scanner::Environment& environment, Memo& memo, unsigned jobs) {
  const std::vector<std::size_t> unreadable = find_unreadable_files(environment, memo, jobs);
  if (unreadable.empty()) {
    return {};
  }
  std::vector<bool> marked(environment.files.size());
  for (const std::size_t index : unreadable) {
    marked[index] = true;
  }
  std::map<std::string, std::vector<std::string>> by_package;
  const auto note = [&](const std::string& package, std::size_t index) {
    if (marked[index]) {
      by_package[package].push_back(environment.files[index].path);
    }
  };
  for (const scanner::Distribution& distribution : environment.distributions) {
    for (const scanner::OwnedFile& owned : distribution.files) {
      note(distribution.name, owned.index);
    }
  }
  for (const std::size_t index : environment.unowned) {
    note("", index);
  }

  Findings findings;
  for (const auto& [package, paths] : by_package) {
    findings.push_back(describe_unreadable_files(package, paths));
  }
  return {std::move(marked), std::move(findings)};
}

Findings check_missing_modules(const scanner::Environment& environment) {
  Findings findings;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (const std::vector<std::string> lost = lost_modules(environment, distribution); !lost.empty()) {
      findings.push_back({.code = Code::missing_module,
                          .package = distribution.name,
                          .message = fmt::format("the venv has lost {}, so an import that needs one will fail: {}",
                                                 count_of(lost.size(), "code file"), quoted_list(lost)),
                          .hint = fmt::format("reinstall `{}`, or pass `--allow missing-module` if that is on purpose",
                                              distribution.name)});
    }
  }
  return findings;
}

Findings check_installation(const scanner::Environment& environment) {
  Findings findings = environment.findings;
  for (const scanner::Distribution& distribution : environment.distributions) {
    if (!distribution.missing.empty() && lost_modules(environment, distribution) == distribution.missing) {
      std::erase_if(findings, [&](const Finding& each) {
        return each.code == Code::missing_files && each.package == distribution.name;
      });
    }
  }
  append(findings, check_missing_modules(environment));
  return findings;
}

Findings check_links(const scanner::Environment& environment, const std::vector<contents::Bundle>& bundles) {
  const std::string prefix = fmt::format("/{}", contents::image_prefix);
  BundledLinks links(bundles);
  std::map<std::pair<bool, std::string>, std::vector<std::string>> lost;
  for (const auto& [path, link] : links.all()) {
    const auto in_venv = relative_to(path, prefix);
    const auto target = links.real_path(path);
    // What is outside the prefix is the base's interpreter.
    if (in_venv && (!target || (relative_to(*target, prefix) && !bundles_have(bundles, target->substr(1))))) {
      const std::vector<std::string>& owners = link.bundle->packages;
      lost[{leads_to_content(environment.host_path(*in_venv)), owners.size() == 1 ? owners.front() : ""}].emplace_back(
          *in_venv);
    }
  }
  Findings findings;
  for (const auto& [kind, paths] : lost) {
    findings.push_back(describe_lost_links(kind.first, kind.second, paths));
  }
  return findings;
}

}  // namespace cswbuild::check

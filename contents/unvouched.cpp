#include "contents/unvouched.h"

#include <fmt/core.h>

#include <algorithm>

#include "contents/entries.h"
#include "elf/elf.h"
#include "scanner/edits.h"
#include "support/fs/path.h"
#include "support/lookup.h"
#include "support/shell.h"
#include "support/threads/latency.h"

namespace cswbuild::contents {
namespace {

/// A file that a record lists, and that ships from the venv.
struct ListedFile {
  const scanner::Distribution* owner = nullptr;
  const scanner::OwnedFile* owned = nullptr;
};

/// Every build hashes the other files before it packs them, to give edits a layer of their own.
bool is_hashed_as_it_is_packed(const TreeFile& file) { return file.stat.size >= MiB && !file.path.ends_with(".py"); }

/// cswbuild writes these afresh.
bool is_installers_record(std::string_view path) {
  return parent_of(path).ends_with(".dist-info") &&
         (name_of(path) == "RECORD" || pyspec::is_installers_file(name_of(path)));
}

class VenvSuspects {
 public:
  VenvSuspects(const std::vector<Bundle>& bundles, const scanner::Environment& environment,
               const AllowedSecrets& allowed, Memo& memo)
      : bundles_(bundles), environment_(environment), allowed_(allowed), memo_(memo) {}

  std::vector<Suspect> find(const WheelInstalls& wheels, unsigned jobs) && {
    for (const scanner::Distribution& owner : environment_.distributions) {
      if (const WheelInstall* wheel = value_at(wheels, owner.name)) {
        std::ranges::for_each(wheel->kept, [&](const scanner::OwnedFile* owned) { sort_listed({&owner, owned}); });
      } else {
        std::ranges::for_each(owner.files, [&](const scanner::OwnedFile& owned) { sort_listed({&owner, &owned}); });
      }
    }
    for (const std::size_t position : find_edited(jobs)) {
      add_listed(compared_.at(position));
    }
    for (const Bundle& bundle : bundles_) {
      add_unlisted(bundle);
    }
    return std::move(suspects_);
  }

 private:
  [[nodiscard]] const TreeFile& file_of(const ListedFile& listed) const {
    return environment_.files[listed.owned->index];
  }

  [[nodiscard]] const Entry* shipped_entry_of(const TreeFile& file) const {
    return find_bundled(bundles_, under_prefix(file.path));
  }

  void sort_listed(const ListedFile& listed) {
    const TreeFile& file = file_of(listed);
    if (file.stat.kind != FileKind::regular) {
      return;
    }
    if (is_hashed_as_it_is_packed(file)) {
      sort_large(listed);
    } else if (!listed.owned->row.hash.empty()) {
      compared_.push_back(listed);
    } else if (!is_installers_record(file.path)) {
      add_listed(listed);
    }
  }

  void sort_large(const ListedFile& listed) {
    const TreeFile& file = file_of(listed);
    const pyspec::RecordRow& row = listed.owned->row;
    const Entry* entry = shipped_entry_of(file);
    // Without a hash, nothing tells whether a library was patched, and it may have gigabytes.
    if (entry == nullptr || is_installers_record(file.path) || (row.hash.empty() && elf::may_be_elf(*entry))) {
      return;
    }
    const auto recorded = pyspec::recorded_sha256(row);
    if (recorded && entry->is_on_disk() && row.size.value_or(file.stat.size) == file.stat.size &&
        !memo_.knows_sha256_of(*entry)) {
      screen_when_hashed(environment_.entry(file, entry->path), *recorded);
    } else if (row.hash.empty() || scanner::differs_from_record(environment_, *listed.owned, memo_)) {
      add_listed(listed);
    }
  }

  /// The check owns all that it uses, since the memo may outlive the environment.
  void screen_when_hashed(const Entry& entry, const std::string& recorded) {
    memo_.check_when_hashed(entry, [entry, recorded, allowed = allowed_, &memo = memo_](std::string_view sha256) {
      if (sha256 == recorded) {
        return;
      }
      const Screening screening = screen({{&entry, entry.host_path()}}, allowed, memo, 1);
      if (!screening.withheld.empty()) {
        throw Error(
            Failure::checks,
            fmt::format("`{}` was edited after the install, and holds a credential", entry.host_path()),
            fmt::format("reinstall its package; or build again, to have the file left out; or give `--allow {}`",
                        shell_word("secret-left-out:" + entry.host_path())),
            Code::secret_left_out);
      }
    });
  }

  /// The positions in `compared_` of the files that match no owner's record. One answer serves while none changes.
  std::vector<std::size_t> find_edited(unsigned jobs) {
    Fingerprint key;
    for (const ListedFile& listed : compared_) {
      key = key.with(environment_.borrowed_entry(file_of(listed), {}).fingerprint).with(listed.owned->row.hash);
    }
    return memo_.get<std::vector<std::size_t>>("edited", key, [&] {
      std::vector<char> differs(compared_.size());
      for_each_spread(compared_.size(), threads_for_files_in(environment_.root, jobs), [&](std::size_t i) {
        differs[i] = scanner::differs_from_record(environment_, *compared_[i].owned, memo_, jobs) ? 1 : 0;
      });
      std::vector<bool> is_vouched(environment_.files.size());
      for (std::size_t i = 0; i < compared_.size(); ++i) {
        is_vouched[compared_[i].owned->index] = is_vouched[compared_[i].owned->index] || differs[i] == 0;
      }
      std::vector<std::size_t> positions;
      for (std::size_t i = 0; i < compared_.size(); ++i) {
        if (!is_vouched[compared_[i].owned->index]) {
          positions.push_back(i);
        }
      }
      return positions;
    });
  }

  void add_listed(const ListedFile& listed) {
    if (const Entry* entry = shipped_entry_of(file_of(listed))) {
      suspects_.push_back({entry, environment_.host_path(file_of(listed).path), listed.owner->name});
    }
  }

  void add_unlisted(const Bundle& bundle) {
    if (bundle.kind == Bundle::Kind::unowned) {
      for (const Entry& entry : bundle.entries) {
        suspects_.push_back({&entry, environment_.host_path(without_prefix(entry.path))});
      }
    } else if (bundle.kind == Bundle::Kind::editable) {
      const std::string& package = bundle.packages.front();
      for (const Entry& entry : entries_starting(bundle.entries, under_prefix(editable_folder(package)) + "/")) {
        suspects_.push_back({&entry, entry.host_path(), package});
      }
    }
  }

  const std::vector<Bundle>& bundles_;
  const scanner::Environment& environment_;
  const AllowedSecrets& allowed_;
  Memo& memo_;
  std::vector<ListedFile> compared_;  ///< Those whose hashes are to be compared with their records now.
  std::vector<Suspect> suspects_;
};

}  // namespace

Screening screen_venv(const std::vector<Bundle>& bundles, const scanner::Environment& environment,
                      const WheelInstalls& wheels, const AllowedSecrets& allowed, Memo& memo, unsigned jobs) {
  return screen(VenvSuspects(bundles, environment, allowed, memo).find(wheels, jobs), allowed, memo, jobs);
}

}  // namespace cswbuild::contents

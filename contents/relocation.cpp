#include "contents/relocation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "pyspec/lexing.h"
#include "support/cache/serialise.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

using Mode = scanner::Relocation::Mode;

constexpr std::uint64_t longest_string = 1 * MiB;
constexpr std::uint64_t relocated_text_limit = 256 * MiB;

struct Patch {
  std::uint64_t offset = 0;
  std::string bytes;
};

/// What it takes to give a file another prefix.
struct Change {
  bool is_text = false;
  bool fits = true;
  std::uint64_t text_size = 0;
  std::vector<Patch> patches;  ///< Of a binary, in order.
};

/// As `_data` does after `/scratch/train`.
bool continues_name(std::string_view after) {
  after.remove_prefix(after.starts_with('.') ? 1 : 0);
  return !after.empty() && after.front() != '.' && pyspec::is_name_character(after.front());
}

/// As `/usr/bin` does before `/env`, and `-I` does not.
bool ends_in_path(std::string_view before) {
  const auto other = std::find_if_not(before.rbegin(), before.rend(), pyspec::is_name_character);
  return other != before.rbegin() && other != before.rend() && *other == '/';
}

struct Mentions {
  std::set<std::uint64_t> offsets;
  bool has_zero = false;
};

Mentions find_mentions(const Entry& file, const std::vector<std::string>& spellings, Memo& memo) {
  Mentions mentions;
  std::string window;
  std::uint64_t start = 0;
  drain(*memo.open_hashing(file), [&](std::string_view piece) {
    mentions.has_zero = mentions.has_zero || piece.find('\0') != std::string_view::npos;
    window += piece;
    for (const std::string& spelling : spellings) {
      for (const char* at = window.data();
           (at = static_cast<const char*>(
                ::memmem(at, window.data() + window.size() - at, spelling.data(), spelling.size()))) != nullptr;
           ++at) {
        mentions.offsets.insert(start + (at - window.data()));
      }
    }
    const std::size_t done = window.size() - std::min(window.size(), spellings.front().size());
    window.erase(0, done);
    start += done;
  });
  return mentions;
}

/// Reads at offsets that never go back, so that the bytes need not be a file's.
class Window {
 public:
  explicit Window(const Entry& file) : reader_(file.open()) {}

  std::string read_at(std::uint64_t offset, std::size_t count) {
    while (start_ + held_.size() < offset + count) {
      const std::string more = read_some(*reader_, MiB);
      if (more.empty()) {
        break;
      }
      const std::size_t passed = std::min<std::uint64_t>(offset - start_, held_.size());
      held_.erase(0, passed).append(more);
      start_ += passed;
    }
    return held_.substr(std::min<std::uint64_t>(offset - start_, held_.size()), count);
  }

 private:
  std::unique_ptr<Reader> reader_;
  std::string held_;
  std::uint64_t start_ = 0;
};

/// As conda does: the rest of each C string moves up, and zeros fill what was the placeholder.
Change plan_patches(const Entry& file, const std::set<std::uint64_t>& offsets, const scanner::Relocation& relocation,
                    std::string_view prefix) {
  Change change;
  Window source(file);
  std::uint64_t end = 0;
  for (const std::uint64_t offset : offsets) {
    if (offset < end) {
      continue;
    }
    std::string bytes = source.read_at(offset, 16 * KiB);
    if (bytes.find('\0') > 4 * KiB) {
      bytes = source.read_at(offset, longest_string);
    }
    const std::size_t old_size = std::min(bytes.find('\0'), bytes.size());
    std::string text = respelt(std::string_view(bytes).substr(0, old_size), relocation, prefix);
    const std::size_t padded_size = std::min(bytes.find_first_not_of('\0', old_size), bytes.size());
    change.fits =
        change.fits && (text.size() <= old_size || (text.size() < padded_size && prefix.size() <= relocation.room));
    text.resize(std::max(text.size(), old_size));
    end = offset + text.size();
    change.patches.push_back({offset, std::move(text)});
  }
  return change;
}

std::string relocated_text(const Entry& file, const scanner::Relocation& relocation, std::string_view prefix) {
  return respelt(read_all(*file.open(), relocated_text_limit, file.host_path()), relocation, prefix);
}

Change plan_change(const Entry& file, const scanner::Relocation& relocation, std::string_view prefix, Memo& memo) {
  const auto [offsets, has_zero] = find_mentions(file, relocation.spellings, memo);
  if (offsets.empty() || (has_zero && relocation.mode == Mode::text_or_none)) {
    return {};
  }
  if (has_zero ? relocation.mode != Mode::text : relocation.mode == Mode::binary && file.is_on_disk()) {
    return plan_patches(file, offsets, relocation, prefix);
  }
  return {.is_text = true, .text_size = relocated_text(file, relocation, prefix).size()};
}

class PatchedReader final : public Reader {
 public:
  PatchedReader(std::unique_ptr<Reader> original, std::vector<Patch> patches)
      : original_(std::move(original)), patches_(std::move(patches)) {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = original_->read(buffer);
    for (const auto& [offset, bytes] : patches_) {
      const std::uint64_t from = std::max(offset, position_);
      if (const std::uint64_t to = std::min(offset + bytes.size(), position_ + count); from < to) {
        bytes.copy(&buffer[from - position_], to - from, from - offset);
      }
    }
    position_ += count;
    return count;
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return original_->size(); }

 private:
  std::unique_ptr<Reader> original_;
  std::vector<Patch> patches_;
  std::uint64_t position_ = 0;
};

}  // namespace

std::string respelt(std::string_view text, const scanner::Relocation& relocation, std::string_view prefix) {
  const bool is_guess = relocation.mode == Mode::text_or_none;
  std::map<std::size_t, std::size_t> sizes;  // Of the longest spelling at each place.
  for (const std::string& spelling : relocation.spellings) {
    for (std::size_t at = text.find(spelling); at != std::string_view::npos; at = text.find(spelling, at + 1)) {
      if (!continues_name(text.substr(at + spelling.size())) && !(is_guess && ends_in_path(text.substr(0, at)))) {
        sizes.emplace(at, spelling.size());
      }
    }
  }
  std::string result;
  std::size_t done = 0;
  for (const auto& [at, size] : sizes) {
    if (at >= done) {
      result.append(text.substr(done, at - done)).append(prefix);
      done = at + size;
    }
  }
  return result.append(text.substr(done));
}

std::optional<Entry> with_prefix(Entry file, const scanner::Relocation& relocation, std::string_view prefix,
                                 Memo& memo) {
  if (file.kind != FileKind::regular) {
    return file;
  }
  const std::string place = join_path(prefix, relocation.folder);
  const Fingerprint key = file.fingerprint.with(serialise(relocation)).with(place);
  Change change = memo.get<Change>("relocation", key, [&] { return plan_change(file, relocation, place, memo); });
  if (!change.fits) {
    return std::nullopt;
  }
  if (!change.is_text && change.patches.empty()) {
    return file;
  }
  Entry entry{
      .path = file.path, .mode = file.mode, .size = change.is_text ? change.text_size : file.size, .fingerprint = key};
  if (change.is_text) {
    entry.source = [file, relocation, place] { return open_bytes(relocated_text(file, relocation, place)); };
  } else {
    entry.source = [file, patches = std::move(change.patches)] {
      return std::make_unique<PatchedReader>(file.open(), patches);
    };
  }
  return entry;
}

Finding describe_unrelocatable(const std::string& package, const std::vector<std::string>& paths,
                               std::string_view prefix) {
  return {.code = Code::unrelocatable,
          .package = package,
          .message = fmt::format("the environment's path is written in {}, with no room for the longer `{}`",
                                 quoted_list(paths), prefix),
          .hint = fmt::format("make the environment again at a path of {} characters or more, or give `--exclude {}`",
                              prefix.size(), package)};
}

}  // namespace cswbuild::contents

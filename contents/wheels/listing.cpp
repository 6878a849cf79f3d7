#include "contents/wheels/listing.h"

#include <fmt/core.h>

#include <mutex>

#include "pyspec/metadata.h"
#include "pyspec/name.h"
#include "pyspec/tags.h"

namespace cswbuild::contents {
namespace {

struct SavedWheelMember {
  std::string name;
  std::uint64_t size = 0;
  bool executable = false;
  std::string hash;
  std::optional<std::uint64_t> recorded_size;
  std::uint8_t scheme = 0;
  std::string path;
  std::optional<std::string> script;
};

struct SavedWheel {
  std::string dist_info;
  std::string entry_points;
  std::vector<SavedWheelMember> members;
};

/// Holds no descriptor between reads: a venv may have more wheels than a process may have open files.
RandomAccess reopening_file(const fs::path& path) {
  return {path.native(), File::open(path).stat().size,
          [path](std::uint64_t offset, std::size_t count) { return File::open(path).read_at(offset, count); }};
}

class WheelOnDemand {
 public:
  WheelOnDemand(resolver::PublishedFile published, FetchFile fetch)
      : published_(std::move(published)), fetch_(std::move(fetch)) {}

  const resolver::Wheel& get() {
    const std::scoped_lock lock(mutex_);
    return wheel_ ? *wheel_ : wheel_.emplace(reopening_file(fetch_(published_)));
  }

  std::unique_ptr<Reader> open(const std::string& member) {
    const resolver::Wheel& wheel = get();
    const resolver::WheelFile* file = wheel.find(member);
    if (file == nullptr) {
      throw wheel.refusal("it changed during the build");
    }
    return wheel.open(*file);
  }

 private:
  resolver::PublishedFile published_;
  FetchFile fetch_;
  std::mutex mutex_;
  std::optional<resolver::Wheel> wheel_;
};

Fingerprint fingerprint_of_wheel(const resolver::PublishedFile& published, const FetchFile& fetch) {
  if (!published.hash.empty()) {
    return Fingerprint::of(published.hash).with(published.name);
  }
  const fs::path path = fetch(published);
  return Fingerprint::of_file(path.native(), stat_path(path).value_or(FileStat()));
}

void refuse_other_release(const resolver::Wheel& wheel, std::string_view file_name) {
  const std::string text = wheel.read_info("METADATA");
  pyspec::Metadata metadata;
  try {
    metadata = pyspec::Metadata::parse(text);
  } catch (const Error& error) {
    throw wheel.refusal(error.within("its METADATA").what());
  }
  const auto named = pyspec::WheelName::parse(file_name);
  if (!named || named->name != pyspec::normalise_name(metadata.name) ||
      pyspec::Version::parse(metadata.version) != named->version) {
    throw wheel.refusal(fmt::format("it holds `{}` {}", metadata.name, metadata.version));
  }
}

std::optional<std::string> read_python_script(const resolver::Wheel& wheel, const resolver::WheelFile& file) {
  constexpr std::string_view placeholder = "#!python";
  constexpr std::uint64_t script_size_limit = 64 * MiB;
  const bool is_in_bin = file.scheme == resolver::Scheme::scripts ||
                         (file.scheme == resolver::Scheme::data && file.path.starts_with("bin/"));
  if (!is_in_bin || read_some(*wheel.open(file), placeholder.size()) != placeholder) {
    return std::nullopt;
  }
  return read_all(*wheel.open(file), script_size_limit, fmt::format("`{}` in `{}`", file.member.name, wheel.name()));
}

SavedWheel read_wheel(const resolver::Wheel& wheel, std::string_view file_name) {
  refuse_other_release(wheel, file_name);
  wheel.check_contents();
  SavedWheel saved{.dist_info = wheel.dist_info(), .entry_points = wheel.read_info("entry_points.txt")};
  for (const resolver::WheelFile& file : wheel.files()) {
    saved.members.push_back({file.member.name, file.member.size, file.member.executable, file.row.hash, file.row.size,
                             static_cast<std::uint8_t>(file.scheme), file.path, read_python_script(wheel, file)});
  }
  return saved;
}

}  // namespace

WheelListing list_wheel(const resolver::PublishedFile& published, const FetchFile& fetch, Memo& memo) {
  const Fingerprint fingerprint = fingerprint_of_wheel(published, fetch);
  const auto wheel = std::make_shared<WheelOnDemand>(published, fetch);
  auto saved =
      memo.get<SavedWheel>("wheel-listing", fingerprint, [&] { return read_wheel(wheel->get(), published.name); });

  WheelListing listing{saved.dist_info, pyspec::parse_entry_points(saved.entry_points)};
  listing.members.reserve(saved.members.size());
  for (SavedWheelMember& member : saved.members) {
    listing.members.push_back({.file = {.row = {member.name, std::move(member.hash), member.recorded_size},
                                        .scheme = static_cast<resolver::Scheme>(member.scheme),
                                        .path = std::move(member.path)},
                               .content = {.mode = member.executable ? 0755U : 0644U,
                                           .size = member.size,
                                           .fingerprint = fingerprint.with(member.name),
                                           .source = [wheel, name = member.name] { return wheel->open(name); }},
                               .script = std::move(member.script)});
  }
  return listing;
}

}  // namespace cswbuild::contents

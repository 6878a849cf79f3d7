#include "resolver/wheel.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "pyspec/metadata.h"
#include "support/fs/path.h"
#include "support/sha256.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

std::string find_dist_info(const Zip& zip) {
  std::string_view found;
  for (const ZipMember& member : zip.members()) {
    const auto parts = split_once(member.name, "/");
    if (parts && parts->first.ends_with(".dist-info") && parts->first != found) {
      if (!found.empty()) {
        throw zip.refusal(fmt::format("it holds both `{}` and `{}`", found, parts->first));
      }
      found = parts->first;
    }
  }
  for (const char* name : {"METADATA", "WHEEL", "RECORD"}) {
    if (zip.find(fmt::format("{}/{}", found, name)) == nullptr || found.empty()) {
      throw zip.refusal(fmt::format("it has no dist-info with a `{}`", name));
    }
  }
  return std::string(found);
}

WheelFile place_member(const ZipMember& member, const Zip& zip) {
  const std::string name = join_path("", member.name);
  if (member.name.starts_with('/') || contains("/" + member.name + "/", "/../") || name.empty() ||
      name.find('\0') != std::string::npos) {
    throw zip.refusal(fmt::format("`{}` would leave its folder", member.name.c_str()));
  }
  const auto top = split_once(name, "/");
  if (!top || !top->first.ends_with(".data")) {
    return {.member = member, .path = name};
  }
  static constexpr std::pair<std::string_view, Scheme> schemes[] = {{"purelib/", Scheme::site},
                                                                    {"platlib/", Scheme::site},
                                                                    {"scripts/", Scheme::scripts},
                                                                    {"headers/", Scheme::headers},
                                                                    {"data/", Scheme::data}};
  for (const auto& [folder, scheme] : schemes) {
    if (top->second.starts_with(folder)) {
      return {.member = member, .scheme = scheme, .path = std::string(top->second.substr(folder.size()))};
    }
  }
  throw zip.refusal(fmt::format("`{}` is in no folder that a wheel installs", member.name));
}

void refuse_shared_places(const std::vector<WheelFile>& files, const Zip& zip) {
  const InstallFolders folders{"lib/python/site-packages", "include/site/python/package"};
  std::unordered_set<std::string> places;
  for (const WheelFile& file : files) {
    if (!places.insert(folders.path_of(file)).second) {
      throw zip.refusal(fmt::format("it installs `{}` twice", file.path));
    }
  }
  for (const std::string& place : places) {
    for (std::string_view folder = parent_of(place); !folder.empty(); folder = parent_of(folder)) {
      if (places.contains(std::string(folder))) {
        throw zip.refusal(fmt::format("it installs `{}` as a file and as a folder", name_of(folder)));
      }
    }
  }
}

std::string read_member(std::unique_ptr<Reader> reader, std::uint64_t limit, std::string_view name, const Zip& zip) {
  if (reader->size() > limit) {
    throw zip.refusal(fmt::format("`{}` is larger than the limit of {} MiB", name, limit / MiB));
  }
  return read_all(*reader, limit, name);
}

/// Gives each file its row. `files` are in the order of the zip's members.
void attach_record(std::vector<WheelFile>& files, const Zip& zip, const std::string& record) {
  const std::string text = read_member(zip.open(*zip.find(record)), pyspec::record_size_limit, record, zip);
  std::vector<pyspec::RecordRow> rows;
  try {
    rows = pyspec::parse_record(text);
  } catch (const Error& error) {
    throw zip.refusal(error.within("its RECORD").what());
  }
  std::erase_if(rows, [&](const pyspec::RecordRow& row) { return row.path.ends_with('/') || row.path == record; });
  for (pyspec::RecordRow& row : rows) {
    const ZipMember* member = zip.find(row.path);
    if (member == nullptr) {
      throw zip.refusal(fmt::format("it lacks `{}`, which its RECORD lists", row.path));
    }
    pyspec::RecordRow& attached = files[member - zip.members().data()].row;
    const bool is_garbled = row.hash.starts_with("sha256=") && !pyspec::recorded_sha256(row);
    if (is_garbled || row.size.value_or(member->size) != member->size || (!attached.path.empty() && attached != row)) {
      throw zip.refusal(fmt::format("`{}` disagrees with its RECORD", row.path));
    }
    attached = std::move(row);
  }
  for (WheelFile& file : files) {
    const std::string& name = file.member.name;
    if (file.row.path.empty() && name != record && name != record + ".jws" && name != record + ".p7s") {
      throw zip.refusal(fmt::format("it holds `{}`, which its RECORD does not list", name));
    }
    file.row.path = name;
  }
}

/// Fails with the last byte, so that a caller who knows the size need not ask for more.
class RecordedReader final : public Reader {
 public:
  RecordedReader(std::unique_ptr<Reader> inner, std::string expected, Error mismatch)
      : inner_(std::move(inner)), expected_(std::move(expected)), mismatch_(std::move(mismatch)) {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = inner_->read(buffer);
    if (!expected_.empty()) {
      hash_.update({buffer.data(), count});
      given_ += count;
      if (given_ == inner_->size() && hash_.finish() != std::exchange(expected_, "")) {
        throw Error(mismatch_);
      }
    }
    return count;
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return inner_->size(); }

 private:
  std::unique_ptr<Reader> inner_;
  std::string expected_;  ///< Empty once it is compared.
  Error mismatch_;
  Sha256 hash_;
  std::uint64_t given_ = 0;
};

}  // namespace

std::string InstallFolders::path_of(const WheelFile& file) const {
  switch (file.scheme) {
    case Scheme::site:
      return site + "/" + file.path;
    case Scheme::scripts:
      return "bin/" + file.path;
    case Scheme::headers:
      return headers + "/" + file.path;
    case Scheme::data:
      break;
  }
  return file.path;
}

Wheel::Wheel(RandomAccess source) : zip_(std::move(source), Code::bad_wheel), dist_info_(find_dist_info(zip_)) {
  files_.reserve(zip_.members().size());
  for (const ZipMember& member : zip_.members()) {
    files_.push_back(place_member(member, zip_));
  }
  refuse_shared_places(files_, zip_);
  attach_record(files_, zip_, dist_info_ + "/RECORD");
}

const WheelFile* Wheel::find(std::string_view member_name) const {
  const ZipMember* member = zip_.find(member_name);
  return member != nullptr ? &files_[member - zip_.members().data()] : nullptr;
}

std::unique_ptr<Reader> Wheel::open(const WheelFile& file) const {
  auto expected = pyspec::recorded_sha256(file.row);
  if (!expected) {
    return zip_.open(file.member);
  }
  return std::make_unique<RecordedReader>(
      zip_.open(file.member), std::move(*expected),
      refusal(fmt::format("`{}` does not have the hash that its RECORD gives", file.member.name)));
}

std::string Wheel::read_info(std::string_view name) const {
  const WheelFile* file = find(join_path(dist_info_, name));
  const std::uint64_t limit = name == "RECORD" ? pyspec::record_size_limit : pyspec::metadata_size_limit;
  return file != nullptr ? read_member(open(*file), limit, file->member.name, zip_) : "";
}

void Wheel::check_contents() const {
  for (const WheelFile& file : files_) {
    skip_to_end(*open(file));
  }
}

}  // namespace cswbuild::resolver

#include "resolver/verify/published_record.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/sha256.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

constexpr std::string_view published_records_section = "records-v1";

std::string saved_record_name(const PublishedFile& wheel, const InstallFolders& folders) {
  return to_hex(sha256(fmt::format("{}\n{}\n{}", wheel.hash, folders.site, folders.headers)));
}

}  // namespace

const pyspec::RecordRow* PublishedRecord::find(std::string_view path) const {
  const auto found = std::ranges::lower_bound(rows, path, std::less(), &pyspec::RecordRow::path);
  return found != rows.end() && found->path == path ? &*found : nullptr;
}

std::optional<PublishedRecord> saved_record(const PublishedFile& wheel, const InstallFolders& folders, Cache& cache) {
  const std::string text = cache.get(published_records_section, saved_record_name(wheel, folders)).value_or("");
  const auto parts = split_once(text, "\n");
  if (!parts) {
    return std::nullopt;
  }
  return PublishedRecord{parse_unsigned(parts->first).value_or(0), pyspec::parse_record(parts->second)};
}

PublishedRecord fetch_record(const PublishedFile& wheel, const InstallFolders& folders, Downloader& downloader,
                             Cache& cache) {
  RandomAccess source = downloader.open_ranges(wheel);
  PublishedRecord record{.wheel_size = source.size};
  const Wheel archive(std::move(source));
  for (const WheelFile& file : archive.files()) {
    std::string path = folders.path_of(file);
    if (file.member.name != archive.dist_info() + "/RECORD" && !scanner::is_cached_bytecode(path)) {
      const auto hash = pyspec::recorded_sha256(file.row);
      record.rows.push_back(
          {std::move(path), pyspec::record_hash(hash ? *hash : sha256(*archive.open(file))), file.member.size});
    }
  }
  std::ranges::sort(record.rows, {}, &pyspec::RecordRow::path);
  if (!wheel.hash.empty()) {
    cache.put(published_records_section, saved_record_name(wheel, folders),
              fmt::format("{}\n{}", record.wheel_size, pyspec::format_record(record.rows)));
  }
  return record;
}

}  // namespace cswbuild::resolver

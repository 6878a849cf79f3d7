#include "scanner/dist_info.h"

#include <fmt/core.h>

#include "pyspec/name.h"
#include "pyspec/version.h"
#include "scanner/direct_url.h"
#include "scanner/ownership.h"
#include "support/fs/path.h"
#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

/// One dist-info, while it is read. A damaged file costs a warning; one that is too large or cannot be read is an
/// error.
class DistInfo {
 public:
  DistInfo(const Environment& environment, std::string path, Memo& memo)
      : environment_(environment), path_(std::move(path)), memo_(memo) {}

  [[nodiscard]] std::optional<Entry> file(std::string_view name) const {
    const TreeFile* found = find_file(environment_.files, join_path(path_, name));
    if (found == nullptr) {
      return std::nullopt;
    }
    return found->stat.kind == FileKind::regular ? environment_.entry(*found)
                                                 : Entry::on_disk(environment_.host_path(found->path));
  }

  [[nodiscard]] std::string_view text(std::string_view name, std::uint64_t limit = MiB) const {
    const auto entry = file(name);
    return entry ? memo_.text_of(*entry, limit) : std::string_view();
  }

  /// Where METADATA gives no usable name and version, the folder's name does.
  pyspec::Metadata metadata(const Entry& entry) {
    const std::string headers = metadata_headers(entry);
    try {
      pyspec::Metadata metadata = pyspec::Metadata::parse(headers);
      if (!pyspec::is_valid_name(metadata.name)) {
        throw Error::malformed("its `Name` is no valid project name");
      }
      if (!pyspec::Version::parse(metadata.version)) {
        warn("METADATA", fmt::format("`{}` is no valid version", metadata.version));
      }
      return metadata;
    } catch (const Error& error) {
      refuse_if_too_large("METADATA", error);
      warn("METADATA", error.what());
      const std::string_view stem = name_of(path_).substr(0, name_of(path_).rfind('.'));
      const auto [name, version] = split_once(stem, "-").value_or(std::pair(stem, std::string_view("0")));
      return {.name = std::string(name), .version = std::string(version)};
    }
  }

  std::vector<pyspec::RecordRow> record() {
    const std::string_view rows = text("RECORD", pyspec::record_size_limit);
    try {
      if (rows.empty()) {
        throw Error::malformed("it is missing or empty");
      }
      return pyspec::parse_record(rows);
    } catch (const Error& error) {
      refuse_if_too_large("RECORD", error);
      warn("RECORD", fmt::format("{}; the package's files ship, but edits to them go unreported", error.what()));
      return {};
    }
  }

  /// The memo gets the canonical form, so that no password reaches the cache.
  std::optional<DirectUrl> direct_url() {
    const auto entry = file("direct_url.json");
    if (!entry) {
      return std::nullopt;
    }
    const auto canonical = memo_.get<std::string_view>("direct-url", entry->fingerprint, [&] {
      const std::string original = read_all(*entry->open(), MiB, fmt::format("`{}`", entry->host_path()));
      try {
        return format_direct_url(parse_direct_url(original));
      } catch (const Error&) {
        return std::string();
      }
    });
    try {
      return parse_direct_url(canonical);
    } catch (const Error& error) {
      warn("direct_url.json", error.what());
      return std::nullopt;
    }
  }

  Findings take_findings(const std::string& package) {
    for (Finding& finding : findings_) {
      finding.package = package;
    }
    return std::move(findings_);
  }

 private:
  /// The description that follows the headers is most of the file, so the memo is spared it.
  std::string metadata_headers(const Entry& entry) {
    struct Headers {
      std::string text;
      bool is_utf8 = true;
    };
    auto headers = memo_.get<Headers>("metadata-headers", entry.fingerprint, [&] {
      const std::string all =
          read_all(*entry.open(), pyspec::metadata_size_limit, fmt::format("`{}`", entry.host_path()));
      return Headers{all.substr(0, std::min(all.find("\n\n"), all.find("\r\n\r\n"))), is_utf8(all)};
    });
    if (!headers.is_utf8) {
      warn("METADATA", "it is not valid UTF-8");
    }
    return std::move(headers.text);
  }

  void refuse_if_too_large(std::string_view name, const Error& error) const {
    if (error.code() == Code::too_large) {
      throw error.within(fmt::format("`{}/{}`", path_, name));
    }
  }

  void warn(std::string_view name, std::string_view cause) {
    findings_.push_back({.code = Code::invalid_metadata,
                         .message = fmt::format("`{}/{}`: {}", path_, name, cause),
                         .hint = "reinstall the package, or move to a newer release of it"});
  }

  const Environment& environment_;
  std::string path_;
  Memo& memo_;
  Findings findings_;
};

}  // namespace

std::optional<Distribution> read_dist_info(const Environment& environment, const std::string& info_path, Memo& memo,
                                           Findings& findings) {
  DistInfo info(environment, info_path, memo);
  const auto metadata = info.file("METADATA");
  if (!metadata) {
    findings.push_back({.code = Code::leftover_folder,
                        .message = fmt::format("`{}` has no `METADATA`, and is left out", info_path),
                        .hint = "delete it: an upgrade or an uninstall left it behind"});
    return std::nullopt;
  }
  Distribution distribution{.metadata = info.metadata(*metadata),
                            .info_path = info_path,
                            .installer = std::string(trim(info.text("INSTALLER"))),
                            .tags = pyspec::parse_wheel_tags(info.text("WHEEL")),
                            .entry_points = pyspec::parse_entry_points(info.text("entry_points.txt")),
                            .direct_url = info.direct_url()};
  distribution.name = pyspec::normalise_name(distribution.metadata.name);
  Findings gaps = claim_files(environment, info.record(), distribution);
  append(findings, info.take_findings(distribution.name));
  append(findings, std::move(gaps));
  return distribution;
}

}  // namespace cswbuild::scanner

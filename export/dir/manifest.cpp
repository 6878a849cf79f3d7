#include "export/dir/manifest.h"

#include <fmt/core.h>

#include "support/http/url.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

std::string manifest_heading(std::size_t rows) { return fmt::format("{} 1 {}", manifest_name, rows); }

}  // namespace

std::string manifest_text(const Manifest& manifest) {
  std::string text = manifest_heading(manifest.size()) + "\n";
  for (const auto& [path, row] : manifest) {
    text += fmt::format("{} {} {}\n", row.key, row.size, percent_encode(path, "/"));
  }
  return text;
}

std::optional<Manifest> read_manifest(const fs::path& snapshot) {
  std::string text;
  try {
    text = read_file(snapshot / manifest_name, GiB);
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::vector<std::string_view> rows = split(text, "\n");
  if (rows.empty() || rows.front() != manifest_heading(rows.size() - 1)) {
    return std::nullopt;
  }
  Manifest manifest;
  for (const std::string_view row : std::span(rows).subspan(1)) {
    const auto fields = split(row, " ");
    const auto size = fields.size() == 3 ? parse_unsigned(fields[1]) : std::nullopt;
    if (!size) {
      return std::nullopt;
    }
    manifest.emplace_hint(manifest.end(), percent_decode(fields[2]), ManifestRow{std::string(fields[0]), *size});
  }
  return manifest;
}

std::optional<WrittenTree> WrittenTree::read(const fs::path& tree) {
  const auto stat = stat_file(tree / manifest_name);
  auto manifest = stat ? read_manifest(tree) : std::nullopt;
  return stat && manifest ? std::optional(WrittenTree{*std::move(manifest), stat->mtime_ns}) : std::nullopt;
}

}  // namespace cswbuild::exports

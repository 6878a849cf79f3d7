#include "base/image/file_summary.h"

#include "elf/loader_cache.h"
#include "pyspec/metadata.h"
#include "pyspec/name.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::base {
namespace {

constexpr std::uint64_t largest_summarised_file = 32 * MiB;
constexpr std::size_t elf_header_size = 64;

bool is_installed_metadata(std::string_view path) {
  const bool in_folder = path.ends_with(".dist-info/METADATA") || path.ends_with(".egg-info/PKG-INFO");
  return (in_folder || path.ends_with(".egg-info")) &&
         parent_of(in_folder ? parent_of(path) : path).ends_with("-packages");
}

bool is_system_binary(std::string_view path) {
  const std::string_view name = name_of(path);
  if (elf::is_library_name(name)) {
    return !contains(path, "-packages/") && !contains(path, "/gconv/") && !contains(path, "/lib-dynload/");
  }
  const std::string_view folder = name_of(parent_of(path));
  return (folder == "bin" || folder == "libexec") &&
         (name.starts_with("python") || name.starts_with("platform-python"));
}

/// The program holds its version as a C string, such as "3.11.2" or "3.13.0rc1".
std::optional<int> python_patch_in(std::string_view bytes, pyspec::MinorVersion version) {
  const std::string start = version.text() + ".";
  for (std::size_t at = bytes.find(start); at != std::string_view::npos; at = bytes.find(start, at + 1)) {
    const std::string_view rest = bytes.substr(at + start.size(), 8);
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    const std::size_t end = rest.find_first_not_of("0123456789abrc+");
    if (const auto patch = parse_unsigned(digits); patch && end != std::string_view::npos && rest[end] == '\0') {
      return static_cast<int>(*patch);
    }
  }
  return std::nullopt;
}

/// 3.11 of "3.11", "3.11t" and "3.11.so".
std::optional<pyspec::MinorVersion> leading_version(std::string_view text) {
  const auto parts = split_once(text.substr(0, 8), ".");
  if (!parts) {
    return std::nullopt;
  }
  const auto major = parse_unsigned(parts->first);
  const auto minor = parse_unsigned(parts->second.substr(0, parts->second.find_first_not_of("0123456789")));
  if (!major || !minor) {
    return std::nullopt;
  }
  return pyspec::MinorVersion{static_cast<int>(*major), static_cast<int>(*minor)};
}

/// The banner is exact, while symbol versions lag behind in a release that added no symbol.
std::optional<pyspec::MinorVersion> glibc_version_in(std::string_view bytes) {
  const auto banner = split_once(bytes, " release version ");
  return banner ? leading_version(banner->second) : std::nullopt;
}

FileSummary summarise_binary(std::string_view name, std::string_view bytes) {
  FileSummary summary{.elf = elf::parse_elf(bytes)};
  if (!summary.elf) {
    return summary;
  }
  summary.elf->versions_needed.clear();
  if (summary.elf->soname == "libc.so.6") {
    summary.glibc = glibc_version_in(bytes);
  } else if (const auto version = python_version_in(name)) {
    summary.python_patch = python_patch_in(bytes, *version);
  }
  return summary;
}

std::optional<BaseDistribution> distribution_in(std::string_view text) {
  try {
    pyspec::Metadata metadata = pyspec::Metadata::parse(text);
    return BaseDistribution{pyspec::normalise_name(metadata.name), std::move(metadata.version),
                            std::move(metadata.requires_dist)};
  } catch (const Error&) {
    return std::nullopt;  // pip ignores such a distribution too.
  }
}

bool is_loader_configuration(std::string_view path) {
  return contains(path, "etc/ld.so.conf") || path.ends_with(elf::loader_cache_path);
}

bool is_site_module(std::string_view path) {
  return name_of(path) == "site.py" && python_version_in(name_of(parent_of(path)));
}

}  // namespace

bool is_worth_summary(std::string_view path) {
  return is_loader_configuration(path) || is_system_binary(path) || is_site_module(path) || is_installed_metadata(path);
}

std::shared_ptr<const FileSummary> summarise_file(std::string_view path, std::uint64_t size, Reader& body) {
  const auto bytes = [&] { return read_some(body, size > largest_summarised_file ? elf_header_size : size); };
  FileSummary summary;
  if (is_loader_configuration(path)) {
    summary.text = size <= (path.ends_with(".cache") ? 4 * MiB : 64 * KiB) ? bytes() : "";
  } else if (is_system_binary(path)) {
    summary = summarise_binary(name_of(path), bytes());
  } else if (is_site_module(path)) {
    summary.site = site_style(bytes());
  } else if (is_installed_metadata(path)) {
    summary.distribution = distribution_in(bytes());
  } else {
    return nullptr;
  }
  return std::make_shared<const FileSummary>(std::move(summary));
}

std::optional<pyspec::MinorVersion> python_version_in(std::string_view name) {
  const auto parts = split_once(name, "python");
  return parts ? leading_version(parts->second) : std::nullopt;
}

}  // namespace cswbuild::base

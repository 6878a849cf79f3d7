#include "base/host/trust_roots.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <set>

#include "base/host/tree.h"
#include "support/text/text.h"

namespace cswbuild::base {

namespace {

/// OpenSSL opens no other file of its folder than those named like `653b494a.0`.
bool lacks_hashed_name(std::string_view path) { return ::fnmatch("????????.[0-9]", std::string(path).c_str(), 0) != 0; }

bool may_read(const std::string& path) { return ::access(path.c_str(), R_OK) == 0; }

Entries trust_root_files(const BuiltInPaths& built_in) {
  Entries files = may_read(built_in.ca_folder) ? host_tree(built_in.ca_folder, {}, lacks_hashed_name) : Entries();
  if (const auto stat = stat_path(built_in.ca_file); stat && stat->kind == FileKind::regular) {
    files.push_back(Entry::file({}, built_in.ca_file, *stat));
  }
  std::erase_if(files, [](const Entry& file) { return !may_read(file.host_path()); });
  return files;
}

bool is_certificate_boundary(std::string_view line, std::string_view start) {
  return line.starts_with(start) && line.ends_with(" CERTIFICATE-----");
}

/// Adds each whole `CERTIFICATE` or `TRUSTED CERTIFICATE` block of a PEM text.
void gather_certificates(std::string_view pem, std::set<std::string>& certificates) {
  std::string block;  // Empty outside a certificate.
  for (std::string_view line : lines(pem)) {
    line = trim(line);
    if (is_certificate_boundary(line, "-----BEGIN ")) {
      block = fmt::format("{}\n", line);
    } else if (!block.empty() && !contains(line, "-----")) {
      block += fmt::format("{}\n", line);
    } else {
      if (!block.empty() && is_certificate_boundary(line, "-----END ")) {
        certificates.insert(fmt::format("{}{}\n", block, line));
      }
      block.clear();
    }
  }
}

std::string bundle_text(const Entries& files) {
  std::set<std::string> certificates;
  for (const Entry& file : files) {
    gather_certificates(read_all(*file.open(), 16 * MiB, fmt::format("`{}`", file.host_path())), certificates);
  }
  std::string text;
  for (const std::string& certificate : certificates) {
    text += certificate;
  }
  return text;
}

}  // namespace

std::optional<Entry> trust_bundle(std::string path, const BuiltInPaths& built_in) {
  Entries files = trust_root_files(built_in);
  if (files.empty()) {
    return std::nullopt;
  }
  Entry bundle{.path = std::move(path), .size = total_size(files), .fingerprint = Fingerprint::of("trust-bundle-1")};
  for (const Entry& file : files) {
    bundle.fingerprint = bundle.fingerprint.with(file.fingerprint);
  }
  bundle.source = [files = std::make_shared<const Entries>(std::move(files))] {
    return open_bytes(bundle_text(*files));
  };
  return bundle;
}

}  // namespace cswbuild::base

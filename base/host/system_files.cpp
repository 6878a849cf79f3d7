#include "base/host/system_files.h"

#include <fmt/core.h>

#include "base/host/layout.h"
#include "base/host/tree.h"
#include "base/host/trust_roots.h"

namespace cswbuild::base {

namespace {

Entries system_skeleton() {
  Entries entries = {
      Entry::bytes("etc/passwd", "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/sh\n"),
      Entry::bytes("etc/group", "root:x:0:\nnogroup:x:65534:\n"),
      Entry::bytes("etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
      Entry::bytes("etc/hosts", "127.0.0.1 localhost\n::1 localhost\n"),
      Entry::directory("root"),
      Entry::directory("tmp", 01777),
      Entry::directory("var/tmp", 01777)};
  for (const std::string_view folder : merged_folders) {
    entries.push_back(Entry::directory(fmt::format("usr/{}", folder)));
    entries.push_back(Entry::symlink(std::string(folder), fmt::format("usr/{}", folder)));
  }
  return entries;
}

/// Other spellings of the same zones, and this machine's own.
bool is_left_out_of_zoneinfo(std::string_view path) {
  return path == "posix" || path == "right" || path == "localtime";
}

/// Leads from the absolute path where the interpreter looks for something to the `place` where the base has it.
void add_built_in_link(const std::string& built_in, const std::string& place, Entries& entries) {
  if (built_in.starts_with('/') && merged_path(built_in) != place) {
    entries.push_back(Entry::symlink(merged_path(built_in), "/" + place));
  }
}

Entries time_zones(const std::vector<std::string>& folders, unsigned jobs) {
  const std::string place = "usr/share/zoneinfo";
  for (const std::string& folder : folders) {
    if (Entries entries = host_tree(folder, place, is_left_out_of_zoneinfo, jobs); !entries.empty()) {
      add_built_in_link(folder, place, entries);
      return entries;
    }
  }
  return host_tree("/" + place, place, is_left_out_of_zoneinfo, jobs);  // The C library's.
}

}  // namespace

Entries system_files(const BuiltInPaths& built_in, unsigned jobs) {
  Entries entries = system_skeleton();
  for (const std::string folder : {"usr/lib/locale/C.utf8", "usr/lib/locale/C.UTF-8"}) {
    append(entries, host_tree("/" + folder, folder));
  }
  append(entries, time_zones(built_in.zone_folders, jobs));
  const std::string bundle_place = "etc/ssl/certs/ca-certificates.crt";
  if (auto bundle = trust_bundle(bundle_place, built_in)) {
    entries.push_back(std::move(*bundle));
    add_built_in_link(built_in.ca_file, bundle_place, entries);
  }
  return entries;
}

}  // namespace cswbuild::base

// The system files of this machine and of a base, and text of any origin.

#include "base/host/trust_roots.h"
#include "base/image/file_summary.h"
#include "cli/report/render.h"
#include "elf/device_code.h"
#include "elf/library_folders.h"
#include "elf/loader_cache.h"
#include "elf/stand_in.h"
#include "elf_file.h"
#include "explain/spdx.h"
#include "export/sif/assignments.h"
#include "registry/remote/registries_conf.h"
#include "resolver/settings/uv_logins.h"
#include "scoped_variable.h"
#include "support/credentials/command_line.h"
#include "support/credentials/credentials.h"
#include "support/held.h"
#include "support/text/encoding.h"
#include "support/text/json.h"
#include "support/text/text.h"
#include "support/threads/resource_limits.h"
#include "targets.h"

namespace cswbuild::fuzz {
namespace {

/// Every file that it includes has the same text.
void fuzz_loader_config(std::string_view input) {
  const auto read = [&](const std::string& /*pattern*/) { return std::vector{std::string(input)}; };
  expect_parsed(!elf::configured_library_folders(read).empty());
}

void fuzz_base_file(std::string_view input) {
  bool has_learnt = false;
  for (const char* path : {"usr/bin/python3.11", "usr/lib/libc.so.6", "usr/lib/python3.11/site.py"}) {
    const auto summary = base::summarise_file(path, input.size(), *open_bytes(std::string(input)));
    has_learnt = has_learnt || summary->python_patch || summary->glibc || summary->site != base::SiteStyle::upstream;
  }
  expect_parsed(has_learnt);
}

void fuzz_sif_scripts(std::string_view input) { expect_parsed(!exports::assigned_folders(input, "PATH").empty()); }

void fuzz_pem(std::string_view input) {
  const auto bundle_of = [](std::string_view pem) {
    const Entry bundle = held(base::trust_bundle("a", {.ca_file = as_file("roots.pem", pem)}));
    return read_all(*bundle.open(), MiB, "the bundle");
  };
  const std::string bundle = bundle_of(input);
  check_law("a bundle stays as it is", [&] { return bundle_of(bundle) == bundle; });
  expect_parsed(!bundle.empty());
}

void fuzz_credentials(std::string_view input) {
  bool has_found = false;
  for (const Suspicion suspicion : {Suspicion::low, Suspicion::usual, Suspicion::high}) {
    std::size_t end = 0;
    for (const FoundCredential& found : find_credentials(input, suspicion)) {
      check_law("credentials lie in the text, one after another",
                [&] { return found.start >= end && found.size > 0 && found.start + found.size <= input.size(); });
      end = found.start + found.size;
      has_found = true;
    }
  }
  const std::vector<std::string_view> words = split(input, " ");
  check_law("a command without its credentials has all its words",
            [&] { return command_without_credentials(Command(words.begin(), words.end())).size() == words.size(); });
  expect_parsed(has_found);
}

/// The first line is the process's cgroup, and the rest is the quota of the root.
void fuzz_cgroup(std::string_view input) {
  const std::size_t end = input.find('\n');
  as_file("machine/proc/self/cgroup", replace_all(input.substr(0, end), "..", "_"));
  as_file("machine/sys/fs/cgroup/cpu.max", input.substr(end + 1));
  const auto cores = cgroup_cores(as_file("machine/root", "").parent_path());
  expect_parsed(cores.has_value());
  check_law("there is a core", [&] { return cores > 0U; });
}

void fuzz_encodings(std::string_view input) {
  from_base64(input);
  from_hex(input);
  parse_size(input);
  check_law("text has no CR", [&] { return !contains(decode_text(input), "\r"); });
  check_law("base64 reads back", [&] { return from_base64(to_base64url(input)) == input; });
}

void fuzz_printing(std::string_view input) {
  const std::string line = cli::printable(input);
  check_law("a line is UTF-8 that steers nothing", [&] {
    return is_utf8(line) && line.find_first_of("\x1b\r\n\a\b") == line.npos && !contains(line, "\xc2\x9b");
  });
  const std::string json = to_text(std::string(input));
  check_law("JSON keeps its value", [&] { return to_text(parse_json(cli::printable_json(json), "it")) == json; });
}

void fuzz_loader_cache(std::string_view input) {
  const auto libraries = elf::parse_loader_cache(input);
  expect_parsed(libraries.has_value());
  check_law("every library reads back", [&] {
    return std::ranges::is_permutation(held(elf::parse_loader_cache(elf::format_loader_cache(held(libraries)))),
                                       held(libraries));
  });
}

void fuzz_device_code(std::string_view input) {
  const Entry library = held(Entry::on_disk(as_file("libgpu.so", input)));
  const auto tables = elf::read_tables(File::open(library.host_path()));
  const auto symbols = elf::read_symbols(File::open(library.host_path()));
  expect_parsed(tables && symbols);
  if (const std::uint64_t removable = elf::removable_device_code(held(tables), library.size); removable > 0) {
    check_law("the cut has its size", [&] {
      return read_all(*elf::without_device_code(library, removable).open(), MiB, "it").size() ==
             library.size - removable;
    });
  }
  check_law("a stand-in can be read",
            [&] { return elf::parse_elf(elf::make_stand_in({.soname = "a"}, held(symbols), "b")).has_value(); });
}

void fuzz_licence(std::string_view input) { expect_parsed(explain::is_spdx_expression(input)); }

void fuzz_login_files(std::string_view input) {
  const fs::path file = as_file("logins/credentials.toml", input);
  const ScopedVariable folder("UV_CREDENTIALS_DIR", file.parent_path());
  const ScopedVariable registries("CONTAINERS_REGISTRIES_CONF", file);
  resolver::read_uv_logins();
  registry::configured_credential_helpers();
}

}  // namespace

std::vector<Target> machine_targets() {
  using namespace std::string_literals;
  return {
      {"ld-so-conf", fuzz_loader_config, {"# a\n/usr/lib/b # c\ninclude ld.so.conf.d/*.conf /d\nhwcap 1 e\n"}},
      {"base-file",
       fuzz_base_file,
       {elf_file({{DT_SONAME, "libc.so.6"}}) + "stable release version 2.36.\n",
        elf_file({{DT_NEEDED, "libc.so.6"}}) + "3.11.2rc1\0"s}},
      {"sif-scripts", fuzz_sif_scripts, {"export PATH=\"${PATH:-\"/a\"}\"\n  PATH=/b:$PATH; c\n"}},
      {"pem", fuzz_pem, {"a\n-----BEGIN CERTIFICATE-----\r\nAAAA\n-----END CERTIFICATE-----\n"}},
      {"credentials",
       fuzz_credentials,
       {"-----BEGIN "s + "EC PRIVATE KEY-----\n" + std::string(64, 'A'), "\\nhf_" + std::string(34, 'a'),
        "a --token b https://c:d@hooks.example/t/e/f?sig=g {\"password\": \"h\"}"}},
      {"ld-so-cache",
       fuzz_loader_cache,
       {elf::format_loader_cache({{"libz.so.1", "/lib/libz.so.1", 3}, {"liba.so.10", "/a", 3}})}},
      {"device-code",
       fuzz_device_code,
       {elf::make_stand_in({.soname = "liba.so", .versions_defined = {"A"}}, {{"f", "A", true, true}}, "called")}},
      {"licence", fuzz_licence, {"(MIT OR Apache-2.0) AND GPL-2.0-only WITH Classpath-exception-2.0"}},
      {"login-files",
       fuzz_login_files,
       {"credential-helpers = ['a']\n[[credential]]\nservice = 'https://a.example/b'\nusername = 'c'\n"}},
      {"cgroup", fuzz_cgroup, {"0::/a/b\n150000 100000\n"}},
      {"encodings",
       fuzz_encodings,
       {"\xff\xfe"
        "a\0\r\0\n\0"s,
        "\0\0\xfe\xff\0\0\0a"s, "YQ==", "4 GiB"}},
      {"printing", fuzz_printing, {"a\x1b[2J\xc2\x9b\x7f\xff\xd8\x9c\xe2\x80\x8f\xf0\x9f\x90\x8d\n"}},
  };
}

}  // namespace cswbuild::fuzz

#include "base/host/layers.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <unordered_set>

#include "base/host/libraries.h"
#include "base/host/system_files.h"
#include "base/host/tools.h"
#include "base/host/tree.h"
#include "base/site.h"
#include "contents/contents_view.h"
#include "support/fs/path.h"
#include "support/text/text.h"

namespace cswbuild::base {
namespace {

constexpr const char* python_layer = "python";
constexpr const char* system_layer = "system";  // Its name where the environment brings its own Python.
constexpr const char* libraries_layer = "libraries";

/// What glibc opens by itself, so that no ELF header names it.
constexpr std::array glibc_companions = {"libgcc_s.so.1", "libnss_files.so.2", "libnss_dns.so.2"};

/// What `ctypes` users ask for by name, and what older wheels need although glibc has since absorbed it.
constexpr auto glibc_parts =
    std::to_array<std::string_view>({"libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"});

bool is_left_out_of_stdlib(std::string_view path) {
  const std::string_view name = name_of(path);
  return name == "test" || name == "tests" || path == "site-packages" || path == "dist-packages" || path == "idlelib" ||
         path == "lib-dynload" || path.starts_with("config-");
}

Entries python_links(const HostLayout& layout, pyspec::MinorVersion version) {
  Entries entries;
  const std::string program(name_of(layout.executable));
  for (const std::string& name : {std::string("python"), std::string("python3"), "python" + version.text()}) {
    if (name != program) {
      entries.push_back(Entry::symlink(fmt::format("{}/bin/{}", layout.prefix, name), program));
    }
    if (layout.prefix != "usr") {
      entries.push_back(Entry::symlink("usr/bin/" + name, "/" + layout.executable));
    }
  }
  return entries;
}

Entries own_python_links() {
  return {Entry::symlink("usr/bin/python", contents::prefix_python()),
          Entry::symlink("usr/bin/python3", contents::prefix_python())};
}

/// For the tools, and for code that brings its own OpenSSL. Debian and Red Hat both have this folder of certificates.
BuiltInPaths usual_built_in_paths() {
  constexpr const char* of_debian = "/etc/ssl/certs/ca-certificates.crt";
  return {.ca_file = stat_path(of_debian) ? of_debian : "/etc/ssl/certs/ca-bundle.crt"};
}

/// Gathers the files of the host base, layer by layer.
class HostBase {
 public:
  HostBase(const scanner::Interpreter& interpreter, Memo& memo, unsigned jobs)
      : interpreter_(interpreter),
        memo_(memo),
        jobs_(jobs),
        host_(memo),
        layout_(HostLayout::of(interpreter, host_)),
        search_(host_.search_path(layout_.program)),
        libraries_(layout_, host_) {}

  Entries system_entries(const BuiltInPaths& built_in) {
    elf::Loader loader(host_, system_search());
    Entries entries = essential_entries(built_in, glibc_parts, loader);
    append(entries, has_own_python() ? own_python_links() : Entries());
    append(entries, tool_entries(everyday_programs(), loader));
    for (const std::string_view path : everyday_files()) {
      if (auto file = host_.entry(merged_path(path), path)) {
        entries.push_back(std::move(*file));
      }
    }
    return finish_layer(std::move(entries));
  }

  Entries bare_entries(const BuiltInPaths& built_in, std::span<const std::string_view> libraries) {
    elf::Loader loader(host_, system_search());
    Entries entries = essential_entries(built_in, libraries, loader);
    append(entries, tool_entries({}, loader));
    return finish_layer(std::move(entries));
  }

  Entries library_entries(const contents::Contents& contents) {
    contents::ContentsView venv(contents.bundles, std::string(HostLibraries::venv_mount), host_, memo_, jobs_);
    elf::Loader loader(venv, search_);
    const elf::LinkMap python = loader.start(interpreter_.executable_at(HostLibraries::venv_mount));
    for (const auto& [path, binary] : venv.binaries()) {
      libraries_.note_shipped(*binary.entry);
    }
    for (const auto& [path, binary] : venv.binaries()) {
      if (binary.facts.fits(layout_.program)) {
        libraries_.add(loader.open_or_start(python, path));
      }
    }
    return finish_layer({});
  }

 private:
  [[nodiscard]] bool has_own_python() const { return !interpreter_.own_path.empty(); }

  /// The tools are to load this machine's libraries, and none of an environment that has its own Python.
  [[nodiscard]] elf::SearchPath system_search() const {
    elf::SearchPath search = search_;
    if (has_own_python()) {
      search.library_path.clear();
    }
    return search;
  }

  /// Python, a shell and the C library, with the `libraries` of these names.
  Entries essential_entries(const BuiltInPaths& built_in, std::span<const std::string_view> libraries,
                            elf::Loader& loader) {
    Entries entries = system_files(has_own_python() ? usual_built_in_paths() : built_in, jobs_);
    append(entries, has_own_python() ? Entries() : python_entries(loader));
    const elf::LinkMap process = loader.start(has_own_python() ? "/bin/sh" : interpreter_.executable);
    for (const char* name : glibc_companions) {
      libraries_.add(loader.open(process, name));
    }
    for (const std::string_view name : libraries) {
      libraries_.add(loader.open(process, std::string(name)));
    }
    add_program("usr/bin/sh", "/bin/sh", loader, entries);
    add_program("usr/bin/env", "/usr/bin/env", loader, entries);
    append(entries, iconv_modules(process));
    return entries;
  }

  void add_program(const std::string& path, const std::string& host_path, elf::Loader& loader, Entries& entries) {
    if (auto program = host_.entry(path, host_path)) {
      entries.push_back(std::move(*program));
      libraries_.add(loader.start(host_path));
    }
  }

  Entries python_entries(elf::Loader& loader) {
    Entries entries = python_links(layout_, interpreter_.target.python);
    add_program(layout_.executable, interpreter_.executable, loader, entries);
    const elf::LinkMap python = loader.start(interpreter_.executable);
    for (Entry& extension : host_tree(interpreter_.extension_folder, layout_.extension_folder)) {
      libraries_.add(loader.open(python, extension.host_path()));
      entries.push_back(std::move(extension));
    }
    append(entries, host_tree(interpreter_.stdlib, layout_.stdlib, is_left_out_of_stdlib, jobs_));
    return entries;
  }

  /// The programs of these names, and the C library's `ldconfig`.
  Entries tool_entries(std::span<const std::string_view> names, elf::Loader& loader) {
    Entries entries;
    std::map<std::string, std::string> first_names;
    const auto add_tool = [&](const std::string& path, const std::string& host_path) {
      auto program = host_.entry(path, host_path);
      if (!program || ::access(host_path.c_str(), R_OK) != 0) {
        return false;
      }
      const auto [first, is_new] = first_names.try_emplace(program->host_path(), path);
      entries.push_back(is_new ? std::move(*program) : Entry::symlink(path, "/" + first->second));
      libraries_.add(loader.start(host_path));
      return true;
    };
    for (const std::string_view name : names) {
      if (const std::string path = fmt::format("usr/bin/{}", name); !add_tool(path, "/" + path)) {
        add_tool(path, fmt::format("/bin/{}", name));
      }
    }
    // `ctypes.util.find_library` runs it. Ubuntu's is a wrapper for its package manager.
    if (!add_tool("usr/sbin/ldconfig", "/sbin/ldconfig.real")) {
      add_tool("usr/sbin/ldconfig", "/sbin/ldconfig");
    }
    return entries;
  }

  /// With the libraries that were found since the last layer, and the loader's cache if there are any.
  Entries finish_layer(Entries entries) {
    append(entries, libraries_.take());
    std::erase_if(entries, [&](const Entry& entry) { return !claimed_.insert(entry.path).second; });
    if (!entries.empty() && interpreter_.target.glibc) {
      entries.push_back(libraries_.loader_cache());
    }
    std::ranges::sort(entries, {}, &Entry::path);
    return entries;
  }

  /// glibc has their folder compiled in: the one beside it, under `/usr`.
  [[nodiscard]] Entries iconv_modules(const elf::LinkMap& python) const {
    const elf::LoadedObject* libc = python.find("libc.so.6");
    const std::string folder = libc != nullptr ? merged_path(parent_of(libc->real_path)) + "/gconv" : "";
    return folder.empty() ? Entries() : host_tree("/" + folder, folder, {}, jobs_);
  }

  const scanner::Interpreter& interpreter_;
  Memo& memo_;
  unsigned jobs_;
  elf::HostView host_;
  HostLayout layout_;
  elf::SearchPath search_;
  HostLibraries libraries_;
  std::unordered_set<std::string> claimed_;
};

}  // namespace

BaseFacts host_base_facts(const scanner::Interpreter& interpreter, Memo& memo) {
  elf::HostView host(memo);
  const HostLayout layout = HostLayout::of(interpreter, host);
  const auto site_py = host.entry({}, (interpreter.stdlib / "site.py").native());
  const SiteStyle style = site_style(site_py ? memo.text_of(*site_py, MiB) : "");
  BaseFacts facts{
      .target = interpreter.target,
      .python = contents::BasePython{.executable = "/" + layout.executable,
                                     .site_folder = own_site_folder(style, "/" + layout.prefix, "/" + layout.stdlib)}};
  facts.libraries.folders = {"/" + layout.library_folder};
  return facts;
}

Entries bare_base_entries(const scanner::Interpreter& interpreter, const BuiltInPaths& built_in, const Base& unknown,
                          Memo& memo, unsigned jobs) {
  std::vector<std::string_view> libraries;
  for (const auto& [path, facts] : unknown.facts.libraries.files) {
    if (contains(name_of(path), ".so")) {
      libraries.push_back(name_of(path));
    }
  }
  return HostBase(interpreter, memo, jobs).bare_entries(built_in, libraries);
}

std::vector<HostLayer> host_base_layers(const scanner::Interpreter& interpreter, const BuiltInPaths& built_in,
                                        const contents::Contents& contents, Memo& memo, unsigned jobs) {
  HostBase base(interpreter, memo, jobs);
  std::vector<HostLayer> layers;
  layers.push_back({interpreter.own_path.empty() ? python_layer : system_layer, base.system_entries(built_in)});
  if (Entries libraries = base.library_entries(contents); !libraries.empty()) {
    layers.push_back({libraries_layer, std::move(libraries)});
  }
  return layers;
}

bool names_host_layer(std::string_view name) {
  return name == python_layer || name == system_layer || name == libraries_layer;
}

}  // namespace cswbuild::base

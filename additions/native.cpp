#include "additions/native.h"

#include <fmt/core.h>
#include <unistd.h>

#include "elf/host_view.h"
#include "elf/loader_cache.h"
#include "scanner/script.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::additions {
namespace {

class NativeAdder {
 public:
  NativeAdder(const Request& request, Placer& placer, Memo& memo)
      : request_(request),
        placer_(placer),
        memo_(memo),
        host_(memo),
        python_path_(host_.real_path(placer.so_far.interpreter.executable.native()).value_or("")),
        search_(
            host_.search_path(host_.elf_at(python_path_) != nullptr ? *host_.elf_at(python_path_) : elf::ElfFacts())),
        loader_(host_, search_),
        python_(loader_.start(python_path_)) {}

  void add_program(const std::string& name) {
    const std::string path = contains(name, "/") ? name : fs::absolute(find_program(name).value_or("/")).native();
    if (!stat_file(path) || ::access(path.c_str(), R_OK | X_OK) != 0) {
      throw Error(Failure::usage,
                  fmt::format("`--add-program`: there is no program `{}` that you may read and run", name),
                  "give its path, or load the module that puts it on `PATH`");
    }
    if (relative_to(host_.real_path(parent_of(path)).value_or(""), placer_.so_far.environment.root.native())) {
      return say_present(name, "the venv");
    }
    ship_program(path);
    placer_.finish_addition({.kind = contents::Addition::Kind::program,
                             .name = std::string(name_of(name)),
                             .value = "/" + on_path(name),
                             .program_path = name.starts_with('/') ? name : ""});
  }

  void add_libraries(const std::string& name) {
    if (!name.starts_with('/') && placer_.image.has_library(name) && !registered_.contains(name)) {
      return say_present(name, "the base");
    }
    std::vector<std::string> wanted{name};
    if (name.starts_with('/') && is_folder(name)) {
      wanted.clear();
      for (const std::string& child : names_in(name)) {
        if (const std::string path = join_path(name, child); elf::is_library_name(child) && stat_file(path)) {
          wanted.push_back(path);
        }
      }
    }
    if (wanted.empty()) {
      throw no_library(name);
    }
    std::ranges::for_each(wanted, [&](const std::string& library) { ship_library(library); });
    const bool may_be_opened_by_path = name.starts_with('/') && !request_.linked.contains(name);
    placer_.finish_addition({.kind = contents::Addition::Kind::library,
                             .name = std::string(name_of(name)),
                             .value = may_be_opened_by_path ? name : ""});
  }

  /// `ctypes.util.find_library` reads nothing else.
  void extend_loader_cache() {
    const base::ImageFile* file = placer_.image.tree().find(elf::loader_cache_path);
    auto libraries = file == nullptr ? std::vector<elf::CachedLibrary>()
                                     : elf::parse_loader_cache(file->summary ? file->summary->text : "");
    if (registered_.empty() || !libraries || !placer_.so_far.interpreter.target.glibc) {
      return;
    }
    std::erase_if(*libraries,
                  [](const elf::CachedLibrary& old) { return old.path.starts_with("/" + under_added("")); });
    for (const auto& [name, library] : registered_) {
      libraries->push_back(library);
    }
    placer_.put(Entry::bytes(std::string(elf::loader_cache_path), elf::format_loader_cache(*std::move(libraries))));
  }

  std::vector<AddedProgram> programs;  ///< With those that run the scripts among them.

 private:
  static std::string on_path(std::string_view program) {
    return join_path(contents::under_prefix("bin"), name_of(program));
  }

  static Error no_library(const std::string& name) {
    return {Failure::usage,
            fmt::format("`--add-library`: this machine has no library `{}` that the venv's Python can load", name),
            "give its whole name, such as `libmagic.so.1`, as `ldconfig -p` lists it; or give its path"};
  }

  void say_present(const std::string& name, std::string_view where) {
    placer_.added.findings.push_back({.code = Code::added,
                                      .message = fmt::format("`{}` is not added, since {} has it", name, where),
                                      .hint = "you can leave that option out"});
  }

  /// Returns its absolute path in the image.
  std::string mirror(const std::string& path, const std::string& real_path) {
    const std::string place = under_added("root") + path;
    const auto [first, is_new] = mirrored_.try_emplace(join_path(parent_of(path), real_path.substr(1)), place);
    if (auto entry = placer_.is_taken("/" + place) ? std::nullopt : host_.entry(place, real_path)) {
      placer_.put(is_new ? *std::move(entry) : Entry::symlink(place, std::string(name_of(first->second))));
    }
    return "/" + place;
  }

  void link_if_free(const std::string& path, const std::string& target) {
    if (!placer_.is_taken(path)) {
      placer_.put(Entry::symlink(path.substr(1), target));
    }
  }

  void register_name(const std::string& name, const std::string& place, const elf::ElfFacts& facts) {
    if (name.empty() || contains(name, "/")) {
      return;
    }
    if (const auto link = placer_.image.place_for_library(name)) {
      link_if_free(*link, place);
      registered_.emplace(name, elf::CachedLibrary::of(name, place, facts));
    }
  }

  /// Whether it is found by where it lies, so that the base's library of that name cannot stand in.
  bool is_private(const elf::LoadedObject& library) {
    if (library.found_by == elf::FoundBy::own_path) {
      return !placer_.image.has(library.name);
    }
    return (library.found_by == elf::FoundBy::origin || library.found_by == elf::FoundBy::rpath) &&
           std::ranges::count(search_.system, parent_of(library.path)) == 0;
  }

  /// The libraries of a program's own `tree` ship with that, and find one another once the program has loaded them.
  void ship_needs(const elf::LinkMap& process, const elf::LoadedObject& object, std::string_view tree = {}) {
    std::vector<std::string> names = object.elf->needed;
    if (&object == &process.objects.front() && !object.elf->interpreter.empty()) {
      names.push_back(object.elf->interpreter);
    }
    for (const std::string& name : names) {
      const elf::LoadedObject* library = process.find(name);
      const bool is_trees = !tree.empty() && (library == nullptr || relative_to(library->real_path, tree));
      if (is_trees || elf::is_gpu_driver(name) || !visited_.emplace(library != nullptr ? library->path : name).second) {
        continue;
      }
      if (library == nullptr) {
        warn_of_lack(name, object);
      } else if (is_private(*library) || !placer_.image.has_library(name)) {
        const std::string place = mirror(library->path, library->real_path);
        if (is_private(*library) && library->found_by != elf::FoundBy::origin) {
          link_if_free(name.starts_with('/') ? name : library->path, place);
        }
        register_name(name, place, *library->elf);
        ship_needs(process, *library);
      }
    }
  }

  /// A program may load any library of its own tree later, as `java` does its virtual machine.
  void ship_needs_of_tree(const elf::LinkMap& program, const std::string& tree) {
    for (const TreeFile& file : is_folder(tree + "/lib") ? walk(tree + "/lib", 1).files : std::vector<TreeFile>()) {
      if (elf::is_library_name(file.path)) {
        const std::string path = fmt::format("{}/lib/{}", tree, file.path);
        const elf::LinkMap process = loader_.open(program, path);
        if (const elf::LoadedObject* library = process.find(path)) {
          ship_needs(process, *library, tree);
        }
      }
    }
  }

  /// Those that the program names, and that the image gets from this machine.
  std::vector<std::string> own_libraries(const elf::LinkMap& process) {
    std::vector<std::string> paths;
    for (const std::string& name : process.objects.front().elf->needed) {
      if (const elf::LoadedObject* library = process.find(name);
          library != nullptr && placer_.is_taken("/" + under_added("root") + library->path)) {
        paths.push_back(library->real_path);
      }
    }
    return paths;
  }

  void warn_of_lack(const std::string& name, const elf::LoadedObject& needer) {
    if (!placer_.image.has_library(name)) {
      placer_.added.findings.push_back(
          {.code = Code::missing_library,
           .level = Level::warning,
           .message = fmt::format("`{}` needs `{}`, which neither this machine nor the base has", needer.path, name),
           .hint = "load the module that puts it in `LD_LIBRARY_PATH`, or give its path to `--add-library`"});
    }
  }

  void ship_library(const std::string& name) {
    const elf::LinkMap process = loader_.open(python_, name);
    const elf::LoadedObject* library = process.find(name);
    if (library == nullptr) {
      throw no_library(name);
    }
    if (const std::string& soname = library->elf->soname;
        !soname.empty() && !registered_.contains(soname) && placer_.image.has_library(soname)) {
      placer_.added.findings.push_back(
          {.code = Code::added,
           .message = fmt::format("the base has its own `{}`, so `{}` is found only by its path", soname, name),
           .hint = "open it by that path, or choose another base"});
    }
    const std::string place = mirror(library->path, library->real_path);
    register_name(std::string(name_of(name)), place, *library->elf);
    register_name(library->elf->soname, place, *library->elf);
    if (name.starts_with('/')) {
      link_if_free(name, place);
    }
    ship_needs(process, *library);
  }

  /// Whether an `--add-file` ships it at its own path.
  [[nodiscard]] bool is_among_files(const std::string& path) const {
    return std::ranges::any_of(
        request_.files, [&](const auto& file) { return file.first == file.second && relative_to(path, file.first); });
  }

  void ship_program(const std::string& path) {
    const std::string real = host_.real_path(path).value_or(path);
    const auto entry = host_.entry(real.substr(1), real);
    if (!entry || !visited_.insert(path).second) {
      return;
    }
    // One that an `--add-file` ships may read the files beside it there.
    const std::string place = is_among_files(real) ? real : mirror(real, real);
    if (const std::string link = on_path(path); !placer_.is_taken("/" + link)) {
      placer_.put(Entry::symlink(link, place));
    } else if (placer_.image.tree().real_path("/" + link) != placer_.image.tree().real_path(place)) {
      throw Error(Failure::usage,
                  fmt::format("`--add-program`: `{}` has the name of another program in `/{}`", path, parent_of(link)),
                  "add a copy or a link that has another name");
    }
    if (!is_among_files(real) || !is_among_files(path)) {
      link_if_free(path, place);
    }
    programs.push_back({real});
    if (const elf::LinkMap process = loader_.start(real); !process.objects.empty()) {
      ship_needs(process, process.objects.front());
      programs.back().libraries = own_libraries(process);
      if (const std::string tree = own_tree_of(real, request_.home); request_.files.contains({tree, tree})) {
        ship_needs_of_tree(process, tree);
      }
    } else if (const auto runner = scanner::program_of_script(*entry, memo_);
               runner && !placer_.image.has_program(*runner)) {
      if (const auto found = contains(*runner, "/") ? std::optional<fs::path>(*runner) : find_program(*runner)) {
        ship_program(fs::absolute(*found));
      }
    }
  }

  const Request& request_;
  Placer& placer_;
  Memo& memo_;
  elf::HostView host_;
  std::string python_path_;
  elf::SearchPath search_;
  elf::Loader loader_;
  elf::LinkMap python_;
  std::set<std::string> visited_;
  std::map<std::string, std::string> mirrored_;  ///< For a folder and a real file, the first name that it got there.
  std::map<std::string, elf::CachedLibrary> registered_;
};

}  // namespace

std::vector<AddedProgram> add_native(const Request& request, Placer& placer, Memo& memo) {
  NativeAdder adder(request, placer, memo);
  std::ranges::for_each(request.libraries, [&](const std::string& name) { adder.add_libraries(name); });
  std::ranges::for_each(request.programs, [&](const std::string& name) { adder.add_program(name); });
  adder.extend_loader_cache();
  placer.finish_bundle(contents::Bundle::Kind::added_binaries, "added programs and libraries");
  return std::move(adder.programs);
}

}  // namespace cswbuild::additions

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "elf/file_view.h"

namespace cswbuild::elf {

/// How the loader came to a file.
enum class FoundBy {
  caller,        ///< The program, or what it opened.
  own_path,      ///< It was asked for by an absolute path, as the ELF interpreter is.
  origin,        ///< Through `$ORIGIN`.
  rpath,         ///< In a fixed folder of an RPATH or RUNPATH.
  library_path,  ///< In `LD_LIBRARY_PATH`.
  system,
};

struct LoadedObject {
  std::string name;  ///< As it was asked for.
  std::string path;  ///< Where it was found: the folder is real, the name may be a link's.
  std::string real_path;
  const ElfFacts* elf = nullptr;
  FoundBy found_by = FoundBy::caller;
  std::size_t needed_by = 0;  ///< An index into the link map.
  std::size_t origin_of = 0;  ///< Likewise: whose `$ORIGIN` it was.
};

struct MissingLibrary {
  std::string name;
  std::size_t needed_by = 0;
};

/// What a process holds, in the order of loading. The program comes first.
struct LinkMap {
  std::vector<LoadedObject> objects;
  std::vector<MissingLibrary> missing;

  /// The object that answers to a needed name, or null.
  [[nodiscard]] const LoadedObject* find(std::string_view name) const;
};

/// Whether a path or a soname is of a GPU's driver, which the container runtime brings to match the worker's kernel.
bool is_gpu_driver(std::string_view library);

struct SearchPath {
  std::vector<std::string> library_path;  ///< `LD_LIBRARY_PATH`.
  std::vector<std::string> system;        ///< See `system_library_folders`.
};

/// Finds libraries as ld.so does, and runs nothing, so that it can judge an image too. It passes over folders that
/// depend on the working directory. Of a library's builds for several CPUs it takes the one that asks for the least,
/// since a worker may have an older CPU than this machine.
class Loader {
 public:
  Loader(FileView& files, SearchPath search) : files_(files), search_(std::move(search)) {}

  /// The process that `program` starts as. It is empty if that is no ELF file.
  LinkMap start(const std::string& program);

  /// `process` after it has given `name`, a path or a soname, to `dlopen`.
  LinkMap open(LinkMap process, const std::string& name);

  /// The process in which the file at `path` runs: a library is opened in `python`, and a program starts by itself.
  LinkMap open_or_start(const LinkMap& python, const std::string& path);

 private:
  /// What differs from one build of glibc to another.
  struct Conventions {
    std::string lib = "lib";                   ///< What `$LIB` stands for.
    std::vector<std::string> subfolders{""};   ///< Where in each folder a library may be. Each but "" ends in a slash.
    std::vector<std::string> last_subfolders;  ///< Those that count only for a library that is nowhere else.
  };

  const Conventions& conventions(const LinkMap& process);
  const LoadedObject& look_at(const std::string& path);
  std::optional<LoadedObject> try_path(const LinkMap& process, std::size_t owner, std::string_view path, FoundBy how);
  std::optional<LoadedObject> try_folders(const LinkMap& process, std::size_t owner,
                                          const std::vector<std::string>& folders,
                                          const std::vector<std::string>& names, FoundBy how);
  std::optional<LoadedObject> search_in(const LinkMap& process, std::size_t needed_by,
                                        const std::vector<std::string>& subfolders, const std::string& name);
  std::optional<LoadedObject> search(const LinkMap& process, std::size_t needed_by, const std::string& name);
  void load(LinkMap& process, std::size_t needed_by, const std::string& name);
  void load_needs(LinkMap& process, std::size_t first);

  FileView& files_;
  SearchPath search_;
  std::map<std::uint16_t, Conventions> conventions_;  ///< By machine.
  std::unordered_map<std::string, LoadedObject> seen_;
};

}  // namespace cswbuild::elf

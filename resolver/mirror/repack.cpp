#include "resolver/mirror/repack.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <map>
#include <set>

#include "pyspec/tags.h"
#include "resolver/release.h"
#include "scanner/edits.h"
#include "scanner/script.h"
#include "support/archive/writer.h"
#include "support/fs/lock.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/sha256.h"
#include "support/text/text.h"

namespace cswbuild::resolver {
namespace {

/// Whether a path is left out of a repacked wheel, as bytecode or as an account of one install.
bool is_trace_of_install(std::string_view path, std::string_view dist_info) {
  const std::string_view name = name_of(path);
  return scanner::is_cached_bytecode(path) ||
         (parent_of(path) == dist_info &&
          (pyspec::is_installers_file(name) || name == "REPACKED" || name == "RECORD.jws" || name == "RECORD.p7s"));
}

/// "py2-none-any" and "py3-none-any" give "py2.py3-none-any".
std::string compressed_tags(const std::vector<std::string>& tags) {
  std::array<std::set<std::string_view>, 3> parts;
  for (const std::string& tag : tags) {
    const auto pieces = split(tag, "-");
    for (std::size_t i = 0; i < std::min(pieces.size(), parts.size()); ++i) {
      parts.at(i).insert(pieces[i]);
    }
  }
  std::string text;
  for (const auto& part : parts) {
    char separator = '-';
    for (const std::string_view piece : part) {
      text.append(1, std::exchange(separator, '.')).append(piece);
    }
  }
  return text.empty() ? text : text.substr(1);
}

std::string repacked_name(const scanner::Distribution& distribution) {
  const auto version = pyspec::Version::parse(distribution.metadata.version);
  return fmt::format("{}-{}-{}-{}.whl", replace_all(distribution.name, "-", "_"), version ? version->text() : "",
                     repacked_build_tag, compressed_tags(distribution.tags));
}

/// Undoes the installer's spreading of `.data` over the venv.
std::string place_in_wheel(std::string_view path, const scanner::Distribution& distribution) {
  if (const auto in_site = relative_to(path, parent_of(distribution.info_path))) {
    return std::string(*in_site);
  }
  const std::string data = fs::path(distribution.info_path).stem().native() + ".data";
  if (const auto script = relative_to(path, "bin")) {
    return fmt::format("{}/scripts/{}", data, *script);
  }
  // include/site/python3.11/NAME/HEADER
  if (const auto parts = split(path, "/"); path.starts_with("include/site/") && parts.size() > 4) {
    return fmt::format("{}/headers/{}", data, path.substr(parts[4].data() - path.data()));
  }
  return fmt::format("{}/data/{}", data, path);
}

bool starts_a_venvs_python(const pyspec::Shebang& script, const scanner::Environment& environment) {
  const std::string program = join_path(environment.root.native() + "/bin", script.interpreter);
  return name_of(program).starts_with("python") && scanner::is_environment(parent_of(parent_of(program)));
}

/// The dist-info comes last, as the standard advises, and RECORD is the very last.
Entries members_to_repack(const scanner::Environment& environment, const scanner::Distribution& distribution,
                          Memo& memo) {
  std::set<std::string> launchers;
  for (const pyspec::EntryPoint& entry_point : distribution.entry_points) {
    launchers.insert("bin/" + entry_point.name);
  }
  const std::string info = fmt::format("{}/", name_of(distribution.info_path));
  Entries members{Entry::bytes(info + "REPACKED", "cswbuild made this wheel from installed files.\n")};
  for (const scanner::OwnedFile& owned : distribution.files) {
    const TreeFile& file = environment.files[owned.index];
    if (is_trace_of_install(file.path, distribution.info_path) || launchers.contains(file.path)) {
      continue;
    }
    std::string name = place_in_wheel(file.path, distribution);
    const auto script = scanner::read_script(environment, file, memo);
    members.push_back(script && starts_a_venvs_python(*script, environment)
                          ? Entry::bytes(std::move(name), scanner::with_interpreter(*script, "python"), 0755)
                          : environment.entry(file, std::move(name)));
  }
  std::ranges::sort(members, {}, [&](const Entry& member) {
    return std::pair(member.path.starts_with(info), std::string_view(member.path));
  });
  std::vector<pyspec::RecordRow> rows;
  for (const Entry& member : members) {
    rows.push_back({member.path, pyspec::record_hash(memo.sha256_of(member)), member.size});
  }
  rows.push_back({.path = info + "RECORD"});
  members.push_back(Entry::bytes(info + "RECORD", pyspec::format_record(rows)));
  return members;
}

/// libarchive marks a name as UTF-8 only where that is the thread's encoding. Python misreads an unmarked one.
class Utf8Thread {
 public:
  Utf8Thread() : locale_(::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)), before_(::uselocale(locale_)) {}
  Utf8Thread(const Utf8Thread&) = delete;
  Utf8Thread& operator=(const Utf8Thread&) = delete;
  ~Utf8Thread() {
    if (locale_ != nullptr) {
      ::uselocale(before_);
      ::freelocale(locale_);
    }
  }

  void admit(std::string_view name) const {
    if (locale_ == nullptr && std::ranges::any_of(name, [](unsigned char c) { return c >= 0x80; })) {
      throw Error(Failure::unfinished, fmt::format("cannot put `{}` in a wheel without the locale `C.UTF-8`", name));
    }
  }

 private:
  locale_t locale_;
  locale_t before_;
};

/// No member has a date, which would bring in the time zone.
void write_wheel_zip(const Entries& members, const fs::path& path) {
  const Utf8Thread encoding;
  AtomicFile output(path.parent_path());
  ArchiveWriter zip(ArchiveWriter::Format::zip, [&](std::string_view bytes) { output.write(bytes); });
  for (const Entry& member : members) {
    encoding.admit(member.path);
    zip.add({.path = member.path, .mode = member.mode, .size = member.size}, *member.open());
  }
  zip.finish();
  output.commit(path);
}

/// Nothing where the wheel is missing or damaged.
std::optional<std::string> record_in_wheel_at(const fs::path& path) {
  try {
    return Wheel(RandomAccess::file(path)).read_info("RECORD");
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

bool installs_as(const Wheel& wheel, const scanner::Environment& environment,
                 const scanner::Distribution& distribution) {
  std::map<std::string_view, std::string> packed;
  for (const WheelFile& file : wheel.files()) {
    if (file.scheme == Scheme::site && !is_trace_of_install(file.path, wheel.dist_info())) {
      packed[file.path] = pyspec::recorded_sha256(file.row).value_or("");
    }
  }
  for (const scanner::OwnedFile& owned : distribution.files) {
    const std::string& path = environment.files[owned.index].path;
    const auto in_site = relative_to(path, parent_of(distribution.info_path));
    const auto hash = pyspec::recorded_sha256(owned.row);
    if (!in_site || !hash || is_trace_of_install(path, distribution.info_path)) {
      continue;
    }
    const auto found = packed.find(*in_site);
    if (found == packed.end() || (!found->second.empty() && found->second != *hash)) {
      return false;
    }
    packed.erase(found);
  }
  // What is left was never installed, unless it has been deleted since.
  return packed.size() <= distribution.missing.size() ||
         std::ranges::all_of(packed, [](const auto& file) { return file.second.empty(); });
}

std::string obstacle_to_repacking(const scanner::Environment& environment, const scanner::Distribution& distribution,
                                  Memo& memo) {
  if (distribution.editable()) {
    return "it is editable";
  }
  if (!distribution.info_path.ends_with(".dist-info") || !pyspec::WheelName::parse(repacked_name(distribution)) ||
      find_file(environment.files, distribution.info_path + "/RECORD") == nullptr) {
    return "it was not installed from a wheel";
  }
  for (const std::string& path : distribution.missing) {
    if (!scanner::is_cached_bytecode(path)) {
      return fmt::format("its file `{}` is gone", path);
    }
  }
  for (const scanner::OwnedFile& owned : distribution.files) {
    const TreeFile& file = environment.files[owned.index];
    if (!is_trace_of_install(file.path, distribution.info_path) &&
        (file.stat.kind != FileKind::regular || scanner::differs_from_record(environment, owned, memo))) {
      return fmt::format("its file `{}` was edited", owned.row.path);
    }
  }
  return {};
}

RepackedWheel repack(const scanner::Environment& environment, const scanner::Distribution& distribution,
                     const fs::path& folder, Memo& memo) {
  const std::string name = repacked_name(distribution);
  const Entries members = members_to_repack(environment, distribution, memo);
  const FileLock lock(folder / fmt::format(".{}.lock", name));
  const auto record = record_in_wheel_at(folder / name);
  if (!record) {
    write_wheel_zip(members, folder / name);
  } else if (sha256(*record) != sha256(*members.back().open())) {
    throw Error(Failure::unfinished, fmt::format("`{}` is another build of this version", (folder / name).native()),
                "give this build a version of its own, or remove that wheel if no venv needs it");
  }
  return {name, !record};
}

}  // namespace cswbuild::resolver

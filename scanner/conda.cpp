#include "scanner/conda.h"

#include <fmt/core.h>

#include <algorithm>

#include "pyspec/name.h"
#include "scanner/conda_record.h"
#include "scanner/ownership.h"
#include "support/fs/path.h"
#include "support/text/text.h"
#include "support/threads/parallel.h"

namespace cswbuild::scanner {
namespace {

CondaRecord read_record(const Environment& environment, const TreeFile& file, Memo& memo) {
  const Entry entry = environment.entry(file);
  return memo.get<CondaRecord>("conda record", entry.fingerprint, [&] {
    const std::string text = read_all(*entry.open(), conda_record_size_limit, fmt::format("`{}`", entry.host_path()));
    try {
      return parse_conda_record(text, environment.site_folders.front());
    } catch (const Error& error) {
      return CondaRecord{.damage = error.what()};
    }
  });
}

std::string distribution_name(std::string_view conda_name) { return pyspec::normalise_name(trim(conda_name, "_")); }

Finding describe_damage(const TreeFile& file, const std::string& cause) {
  std::string_view name = name_of(file.path);  // NAME-VERSION-BUILD.json
  name = name.substr(0, name.rfind('-'));
  name = name.substr(0, name.rfind('-'));
  return {.code = Code::damaged_record,
          .package = distribution_name(name),
          .message = fmt::format("`{}` is damaged, so its files cannot be relocated: {}", file.path, cause),
          .hint = fmt::format("delete that file, and install `{}` again with conda", name)};
}

/// An environment that was made through a link, or was moved, has that other path in its files.
std::vector<std::string> spellings_of_root(const Environment& environment, Memo& memo) {
  std::vector<std::string> spellings{environment.root};
  for (const TreeFile& file : environment.files_under("lib/pkgconfig")) {
    if (!name_of(file.path).starts_with("python-3") || file.stat.kind != FileKind::regular) {
      continue;
    }
    for (const std::string_view line : lines(memo.text_of(environment.entry(file), MiB))) {
      constexpr std::string_view field = "prefix=";
      if (const auto path = line.substr(std::min(line.size(), field.size()));
          line.starts_with(field) && path.size() > 1 && path.starts_with('/') &&
          std::ranges::count(spellings, path) == 0) {
        spellings.emplace_back(path);
      }
    }
  }
  std::ranges::stable_sort(spellings, std::greater(), &std::string::size);
  return spellings;
}

/// Sorts out which of the distributions that dist-infos gave are conda's.
class Adoption {
 public:
  Adoption(Environment& environment, Memo& memo)
      : environment_(environment), memo_(memo), spellings_(spellings_of_root(environment, memo)) {}

  /// Nothing if pip has taken its place. Otherwise it has no files yet.
  std::optional<Distribution> take_distribution(const CondaRecord& record, const TreeFile& record_file) {
    bool has_metadata = false;
    std::optional<Distribution> chosen;
    std::vector<Distribution>& known = environment_.distributions;
    for (const CondaFile& file : record.files) {
      const std::string info = info_path_of(file.path);
      has_metadata = has_metadata || !info.empty();
      const auto found = info.empty() ? known.end() : std::ranges::find(known, info, &Distribution::info_path);
      if (found != known.end() && !was_reinstalled(*found, record)) {
        std::erase_if(environment_.findings, [&](const Finding& finding) {
          return finding.package == found->name && finding.level != Level::error;
        });
        Distribution taken = std::move(*found);
        known.erase(found);
        taken = {.name = taken.name,
                 .metadata = taken.metadata,
                 .info_path = info,
                 .installer = "conda",
                 .conda = record.package};
        if (chosen) {
          companions_.push_back(std::move(taken));
        } else {
          chosen = std::move(taken);
        }
      }
    }
    if (has_metadata) {
      return chosen;
    }
    const CondaPackage& package = record.package;
    return Distribution{.name = distribution_name(package.name),
                        .metadata = {.name = package.name, .version = package.version},
                        .info_path = record_file.path,
                        .installer = "conda",
                        .conda = package};
  }

  /// Call it once all of conda's are taken.
  void mark_pips_files() {
    is_pips_.resize(environment_.files.size());
    for (const Distribution& distribution : environment_.distributions) {
      for (const OwnedFile& owned : distribution.files) {
        is_pips_[owned.index] = true;
      }
    }
  }

  void claim(const CondaRecord& record, const TreeFile& record_file, Distribution& distribution) {
    const std::string_view site = parent_of(distribution.info_path);
    std::vector<pyspec::RecordRow> rows{{.path = path_from(site, record_file.path)}};
    for (const CondaFile& file : record.files) {
      if (!is_pips(file.path)) {
        rows.push_back({path_from(site, file.path), file.hash, file.size});
      }
    }
    append(environment_.findings, claim_files(environment_, std::move(rows), distribution));
  }

  /// Also of a package that pip has replaced, since some of its files may be left.
  void note_relocations(const CondaRecord& record) {
    for (const CondaFile& file : record.files) {
      if (file.names_prefix && !is_pips(file.path)) {
        environment_.relocations[file.path] = {file.mode, file.room, spellings_};
      }
    }
  }

  /// The further distributions of packages that have several. They own only their metadata.
  void add_companions() {
    for (Distribution& companion : companions_) {
      claim_files(environment_, {}, companion);
      insert_distribution(environment_.distributions, std::move(companion));
    }
  }

 private:
  /// The dist-info or egg-info of which `path` is the metadata, or nothing.
  [[nodiscard]] std::string info_path_of(std::string_view path) const {
    const bool is_inside = path.ends_with(".dist-info/METADATA") || path.ends_with(".egg-info/PKG-INFO");
    const std::string_view info = is_inside ? parent_of(path) : path;
    const bool is_info = (is_inside || path.ends_with(".egg-info")) &&
                         std::ranges::count(environment_.site_folders, parent_of(info)) > 0;
    return is_info ? std::string(info) : "";
  }

  /// pip may put the same version in the same dist-info, but with a RECORD of its own.
  bool was_reinstalled(const Distribution& distribution, const CondaRecord& record) {
    const TreeFile* on_disk = find_file(environment_.files, distribution.info_path + "/RECORD");
    if (on_disk == nullptr || distribution.installer.empty() || distribution.installer == "conda") {
      return false;
    }
    const auto listed = std::ranges::find(record.files, on_disk->path, &CondaFile::path);
    return listed == record.files.end() || on_disk->stat.kind != FileKind::regular ||
           listed->hash != pyspec::record_hash(memo_.sha256_of(environment_.entry(*on_disk)));
  }

  [[nodiscard]] bool is_pips(std::string_view path) const {
    const TreeFile* file = find_file(environment_.files, path);
    return file != nullptr && is_pips_[environment_.index_of(*file)];
  }

  Environment& environment_;
  Memo& memo_;
  std::vector<std::string> spellings_;
  std::vector<Distribution> companions_;
  std::vector<bool> is_pips_;
};

}  // namespace

void adopt_conda_records(Environment& environment, Memo& memo, unsigned jobs) {
  std::vector<const TreeFile*> files;
  for (const TreeFile& file : environment.files_under("conda-meta")) {
    if (file.path.ends_with(".json") && parent_of(file.path) == "conda-meta" && !name_of(file.path).starts_with('.') &&
        file.stat.kind == FileKind::regular) {
      files.push_back(&file);
    }
  }
  std::vector<CondaRecord> records(files.size());
  parallel_for(files.size(), jobs, [&](std::size_t i) { records[i] = read_record(environment, *files[i], memo); });

  Adoption adoption(environment, memo);
  std::vector<std::optional<Distribution>> adopted(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (records[i].damage.empty()) {
      adopted[i] = adoption.take_distribution(records[i], *files[i]);
    } else {
      environment.findings.push_back(describe_damage(*files[i], records[i].damage));
    }
  }
  adoption.mark_pips_files();
  for (std::size_t i = 0; i < files.size(); ++i) {
    adoption.note_relocations(records[i]);
    if (auto& distribution = adopted[i]) {
      adoption.claim(records[i], *files[i], *distribution);
      insert_distribution(environment.distributions, *std::move(distribution));
    }
  }
  adoption.add_companions();
}

void relocate_unowned_text(Environment& environment, Memo& memo) {
  const std::vector<std::string> spellings = spellings_of_root(environment, memo);
  for (const std::size_t index : environment.unowned) {
    if (const TreeFile& file = environment.files[index]; file.stat.size <= MiB) {
      environment.relocations.try_emplace(file.path, Relocation{Relocation::Mode::text_or_none, 0, spellings});
    }
  }
}

void insert_distribution(std::vector<Distribution>& sorted, Distribution distribution) {
  for (;;) {
    const auto place = std::ranges::lower_bound(sorted, distribution.name, {}, &Distribution::name);
    if (place == sorted.end() || place->name != distribution.name) {
      sorted.insert(place, std::move(distribution));
      return;
    }
    if (!place->is_python() && distribution.is_python()) {
      std::swap(*place, distribution);
    }
    distribution.name += "-conda";
  }
}

}  // namespace cswbuild::scanner

#include "check/run_time.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <set>

#include "check/exports.h"
#include "contents/entries.h"
#include "scanner/script.h"
#include "support/credentials/credentials.h"
#include "support/shell.h"
#include "support/text/text.h"
#include "support/threads/latency.h"
#include "support/threads/parallel.h"

namespace cswbuild::check {
namespace {

std::string sole_package(const contents::Bundle& bundle) {
  return bundle.packages.size() == 1 ? bundle.packages.front() : "";
}

bool was_built_here(const scanner::Distribution& distribution) {
  return distribution.direct_url ||
         std::ranges::any_of(distribution.tags, [](const std::string& tag) { return contains(tag, "-linux_"); });
}

constexpr std::uint64_t largest_searched_binary = 32 * MiB;

/// Whether a file of this package, or of none, may be one whose conda record is lost, or was built into the prefix.
bool may_be_condas(const scanner::Environment& environment, const std::string& package) {
  return package.empty() && !environment.own_python.empty();
}

/// With their packages. A file whose size is not RECORD's was edited.
std::vector<std::pair<const TreeFile*, std::string>> files_made_here(const scanner::Environment& environment) {
  std::vector<std::pair<const TreeFile*, std::string>> files;
  for (const scanner::Distribution& distribution : environment.distributions) {
    const bool is_local = was_built_here(distribution);
    for (const scanner::OwnedFile& owned : distribution.files) {
      const TreeFile& file = environment.files[owned.index];
      const bool is_installers = !distribution.conda && (is_local || !file.path.starts_with("lib"));
      if ((is_installers && distribution.place == scanner::ImportedFrom::venv) ||
          owned.row.size.value_or(file.stat.size) != file.stat.size) {
        files.emplace_back(&file, distribution.name);
      }
    }
  }
  for (const std::size_t index : environment.unowned) {
    files.emplace_back(&environment.files[index], "");
  }
  std::erase_if(files, [&](const auto& named) {
    const TreeFile& file = *named.first;
    const std::uint64_t limit = may_be_condas(environment, named.second) ? largest_searched_binary : 256 * KiB;
    return file.stat.kind != FileKind::regular || file.stat.size > limit || contains(file.path, "-info/");
  });
  return files;
}

/// Drops the files that do not ship, or that are rewritten. Neighbours mostly have one bundle, so that is tried first.
void keep_those_shipped_unchanged(std::vector<std::pair<const TreeFile*, std::string>>& files,
                                  const std::vector<contents::Bundle>& bundles) {
  std::size_t likely = 0;
  std::erase_if(files, [&](const auto& named) {
    const std::string path = contents::under_prefix(named.first->path);
    for (std::size_t tried = 0; tried < bundles.size(); ++tried, likely = (likely + 1) % bundles.size()) {
      if (const Entry* entry = contents::find_entry(bundles[likely].entries, path);
          entry != nullptr && entry->is_on_disk()) {
        return false;
      }
    }
    return true;
  });
}

/// Whether a line of `activate` is one that `venv`, virtualenv or uv wrote.
bool comes_with_a_venv(std::string_view name, std::string_view line) {
  static constexpr auto names =
      std::to_array<std::string_view>({"PKG_CONFIG_PATH", "PS1", "PYTHONHOME", "SCRIPT_PATH", "TCL_LIBRARY",
                                       "TK_LIBRARY", "VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT"});
  return std::ranges::count(names, name) > 0 ||
         (name == "PATH" && (!contains(line, "=") || contains(line, "VIRTUAL_")));
}

std::string_view reason_in_words(contents::WithheldVariable::Reason reason) {
  using enum contents::WithheldVariable::Reason;
  switch (reason) {
    case secret:
      return "may hold a credential";
    case doubtful:
      return "is not plainly harmless";
    case personal:
      return "depends on the user, their shell, the time or the machine";
    case not_utf8:
      return "is not UTF-8";
  }
  return "";
}

Finding describe_withheld(const std::string& file, contents::WithheldVariable::Reason reason,
                          const std::vector<std::string>& names) {
  return {.code = Code::activate_variables,
          .message = fmt::format("`{}` sets {}, which the workers will not get: {} value {}", file, quoted_list(names),
                                 names.size() > 1 ? "each" : "its", reason_in_words(reason)),
          .hint = reason == contents::WithheldVariable::Reason::secret
                      ? credential_advice
                      : fmt::format("`--env {}=VALUE` ships one that they need and that is no secret", names.front())};
}

}  // namespace

Findings check_scripts(const std::vector<contents::Bundle>& bundles, base::ImageFiles& image, Memo& memo) {
  Findings findings;
  for (const contents::Bundle& bundle : bundles) {
    std::map<std::string, std::vector<std::string>> stranded;
    for (const Entry& entry : contents::entries_starting(bundle.entries, contents::under_prefix("bin/"))) {
      const bool may_run = entry.is_on_disk() && entry.mode == 0755;
      const auto program = may_run ? scanner::program_of_script(entry, memo) : std::nullopt;
      if (program && !image.has_program(*program)) {
        stranded[*program].emplace_back(contents::without_prefix(entry.path));
      }
    }
    for (const auto& [program, scripts] : stranded) {
      findings.push_back(
          {.code = Code::missing_program,
           .level = Level::warning,
           .package = sole_package(bundle),
           .message =
               fmt::format("the `#!` line of {} names `{}`, which the image would lack", quoted_list(scripts), program),
           .hint = fmt::format("if the workers run such a script, give `--add-program {}`", shell_word(program))});
    }
  }
  return findings;
}

Findings check_venv_paths(const scanner::Environment& environment, const std::vector<contents::Bundle>& bundles,
                          Workspace& workspace) {
  const std::string venv = environment.root.native() + "/";
  auto files = files_made_here(environment);
  keep_those_shipped_unchanged(files, bundles);
  parallel_for(files.size(), threads_for_files_in(environment.root, workspace.jobs), [&](std::size_t i) {
    const auto names_venv = [&](const Entry& entry) {
      const bool binaries_count = may_be_condas(environment, files[i].second);
      return workspace.memo.get<bool>(
          binaries_count ? "names the venv" : "is text that names the venv", entry.fingerprint, [&] {
            const std::string text =
                read_all(*workspace.memo.open_hashing(entry), largest_searched_binary, entry.host_path());
            return contains(text, venv) && (binaries_count || !contains(text, std::string_view("\0", 1)));
          });
    };
    if (!names_venv(environment.entry(*files[i].first))) {
      files[i].first = nullptr;
    }
  });
  std::map<std::string, std::vector<std::string>> by_package;
  for (const auto& [file, package] : files) {
    if (file != nullptr) {
      by_package[package].push_back(file->path);
    }
  }
  Findings findings;
  for (const auto& [package, paths] : by_package) {
    findings.push_back({.code = Code::venv_path_left,
                        .package = package,
                        .message = fmt::format("the venv's path is written in {}, but the image has the venv at `/{}`",
                                               quoted_list(paths), contents::image_prefix),
                        .hint = "if the workers use such a file, name programs there without a path, as in `python`"});
  }
  return findings;
}

Findings check_activation(const scanner::Environment& environment, const std::vector<contents::Addition>& additions,
                          Memo& memo) {
  const TreeFile* file = find_file(environment.files, "bin/activate");
  if (file == nullptr || file->stat.kind != FileKind::regular || file->stat.size > MiB ||
      (file->stat.mode & 0444) != 0444) {
    return {};
  }
  // Only the names reach the memo: a value may be a secret.
  const Entry entry = environment.entry(*file);
  auto names = memo.get<std::vector<std::string>>("exported", entry.fingerprint, [&] {
    const std::string script = read_all(*entry.open(), MiB, entry.host_path());
    std::set<std::string> exported;
    for (const std::string_view line : lines(script)) {
      std::ranges::copy_if(exported_in_line(line), std::inserter(exported, exported.end()),
                           [&](const std::string& name) { return !comes_with_a_venv(name, line); });
    }
    return std::vector(exported.begin(), exported.end());
  });
  for (const contents::Addition& addition : additions) {
    std::erase(names, addition.kind == contents::Addition::Kind::variable ? addition.name : "");
  }
  if (names.empty()) {
    return {};
  }
  return {{.code = Code::activate_variables,
           .message = fmt::format("`bin/activate` sets {}, which the workers will not get", quoted_list(names)),
           .hint = fmt::format("give `--env {}=VALUE` for each that they need", names.front())}};
}

Findings check_activation(const contents::Activation& activation, const scanner::Environment& environment,
                          const std::vector<contents::Addition>& additions) {
  std::map<std::pair<std::string, contents::WithheldVariable::Reason>, std::vector<std::string>> groups;
  for (const auto& [name, withheld] : activation.withheld) {
    const auto is_it = [&wanted = name](const contents::Addition& addition) {
      return addition.kind == contents::Addition::Kind::variable && addition.name == wanted;
    };
    if (std::ranges::none_of(additions, is_it)) {
      groups[{environment.path_of(withheld.file).value_or(withheld.file), withheld.reason}].push_back(name);
    }
  }
  Findings findings = activation.findings;
  for (const auto& [group, names] : groups) {
    findings.push_back(describe_withheld(group.first, group.second, names));
  }
  return findings;
}

Findings check_left_out(const std::vector<contents::LeftOut>& left_out,
                        const std::vector<contents::Addition>& additions) {
  if (left_out.empty()) {
    return {};
  }
  std::vector<std::string> added;
  for (const contents::Addition& addition : additions) {
    std::ranges::transform(addition.entries, std::back_inserter(added), &Entry::host_path);
  }
  std::map<std::string, std::vector<const contents::LeftOut*>> by_package;
  for (const contents::LeftOut& lost : left_out) {
    const auto is_it = [&](const std::string& path) { return relative_to(path, lost.path).has_value(); };
    if (std::ranges::none_of(added, is_it)) {
      by_package[lost.package].push_back(&lost);
    }
  }
  Findings findings;
  for (const auto& [package, all] : by_package) {
    std::vector<std::string> paths;
    std::ranges::transform(all, std::back_inserter(paths), &contents::LeftOut::path);
    findings.push_back({.code = Code::editable_left_out,
                        .package = package,
                        .message = fmt::format("its code may read {}, which the image will lack", quoted_list(paths)),
                        .hint = fmt::format("ship each that the workers need, as with `{}`", all.front()->option)});
  }
  return findings;
}

}  // namespace cswbuild::check

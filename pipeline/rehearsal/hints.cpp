#include "pipeline/rehearsal/hints.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "contents/secrets.h"
#include "support/fs/path.h"
#include "support/shell.h"
#include "support/text/text.h"
#include "worker/rehearsal/network.h"

namespace cswbuild::pipeline {
namespace {

using worker::Need;
using worker::Use;

bool has_suffix_of_samples(const fs::path& file) {
  static constexpr auto suffixes = std::to_array<std::string_view>(
      {".arrow", ".beton", ".h5", ".hdf5", ".jsonl", ".lmdb", ".mdb", ".mds", ".nc", ".parquet", ".tar", ".tfrecord"});
  return std::ranges::count(suffixes, file.extension().native()) > 0;
}

/// Whether it is better mounted than shipped. A model is not, however large. It looks at no more files than it must.
bool is_data_set(const std::string& path) {
  constexpr std::uint64_t most_bytes = 200 * MiB;
  constexpr std::size_t most_files = 2000;
  if (const auto from_hub = worker::hub_folder_of(path)) {
    return contains(*from_hub, "/datasets--");
  }
  std::uint64_t bytes = 0;
  std::size_t files = 0;
  const auto tips_it = [&](const fs::path& file) {
    bytes += stat_file(file).value_or(FileStat()).size;
    return has_suffix_of_samples(file) || bytes > most_bytes || ++files > most_files;
  };
  std::error_code failure;
  for (fs::recursive_directory_iterator item(path, failure); !failure && item != fs::end(item);
       item.increment(failure)) {
    if (tips_it(item->path())) {
      return true;
    }
  }
  return tips_it(path);
}

/// What mends a lack, sorted by how the user gives it.
struct Remedy {
  std::vector<std::string> options;
  std::vector<std::string> mounts;
  std::vector<std::string> advice;  ///< What no option does.
};

void add_once(std::vector<std::string>& all, std::string item) {
  if (std::ranges::count(all, item) == 0) {
    all.push_back(std::move(item));
  }
}

/// A path, a number or plain words. Anything else may be a password under a name that does not say so.
bool is_safe_to_show(const std::string& value) {
  const auto has_only = [&](std::string_view characters) {
    return value.find_first_not_of(characters) == std::string::npos;
  };
  return (value.starts_with('/') && stat_path(value)) || (value.size() < 8 && has_only("0123456789.,-")) ||
         has_only("abcdefghijklmnopqrstuvwxyz_-,/ ") || has_only("ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
}

void add_variable(const Use& use, Remedy& remedy) {
  const std::string value = use.path.empty() ? environment_variable(use.name).value_or("") : use.path;
  if (contents::is_secret_variable(use.name, value)) {
    add_once(remedy.advice, fmt::format("`{}` may hold a credential, which does not ship, so have the loader read it "
                                        "from a file on a mount",
                                        use.name));
  } else if (!is_safe_to_show(value)) {
    add_once(remedy.options, fmt::format(R"(--env "{0}=${0}")", use.name));
  } else {
    add_once(remedy.options, "--env " + shell_word(use.name + "=" + value));
  }
}

void add_remedy(const Need& need, const WorkersView& view, Remedy& remedy) {
  const Use& use = need.use;
  const bool is_data = use.kind == Use::Kind::file || use.kind == Use::Kind::home;
  if (use.kind == Use::Kind::variable) {
    add_variable(use, remedy);
  } else if (use.kind == Use::Kind::working_folder) {
    add_once(remedy.advice, "name its files by absolute paths");
  } else if (use.kind == Use::Kind::home && use.path == home_directory()) {
    add_once(remedy.advice, "find out what it needs there, and give that to `--add-file`");
  } else if (contents::has_secret_name(use.path)) {
    add_once(remedy.advice, "it may hold credentials, which do not ship: give them to the workers through a mount");
  } else if (use.kind == Use::Kind::file && view.is_mounted(real_location(use.path))) {
    add_once(remedy.advice, fmt::format("the workers have it as `{}`", real_location(use.path).native()));
  } else if (relative_to(use.path, "/dev")) {
    add_once(remedy.advice, "move it to a folder that the workers mount");
  } else if (const std::string path = view.behind_mounted_links(use); is_data && is_data_set(path)) {
    if (!view.is_mounted(path)) {
      add_once(remedy.mounts, is_folder(path) ? path : std::string(parent_of(path)));
    }
    if (use.kind == Use::Kind::home) {
      add_once(remedy.advice,
               fmt::format("have the loader name `{}` by that path, and not through the home folder", path));
    }
  } else if (use.kind != Use::Kind::host) {
    add_once(remedy.options, view.option_for(use));
  }
}

/// A hooked job has no command line for cswbuild, so it takes options from its venv's settings.
std::string as_settings(const std::vector<std::string>& options) {
  std::map<std::string_view, std::vector<std::string>> values;
  for (const std::string_view option : options) {
    const std::size_t space = option.find(' ');
    std::string word(option.substr(space + 1));
    if (word.starts_with('"')) {  // No shell fills in a settings file.
      word = word.substr(1, word.find('=')) + "VALUE";
    }
    const bool needs_quotes = !word.starts_with('\'') && contains(word, ",");
    values[option.substr(2, space - 2)].push_back(needs_quotes ? fmt::format("'{}'", word)
                                                               : replace_all(word, "'\\''", "''"));
  }
  std::vector<std::string> settings;
  settings.reserve(values.size());
  for (const auto& [name, words] : values) {
    settings.push_back(fmt::format("`{}: [{}]`", name, fmt::join(words, ", ")));
  }
  return fmt::format("{}", fmt::join(settings, " and "));
}

std::string advice_on_host(const Use& host) {
  return worker::reach_of(host.name, {}) == worker::Reach::user_node
             ? "that server is on the user node: run it where the workers can reach it, or have the loader read files"
             : "fetch what it needs beforehand into a mounted folder, and have it read that; if the workers do reach "
               "that host, give `--allow needs-network`";
}

std::string other_ways(const Lack& lack, const Remedy& remedy, const RehearsalRequest& wanted, const fs::path& venv) {
  const Need& need = *lack.needs.front();
  std::string text;
  if (wanted.is_in_job) {
    text = fmt::format(" to `cswbuild launch`, or put {} in `{}`", as_settings(remedy.options),
                       (venv / "cswbuild.yaml").native());
  }
  if (is_addable(need) && !wanted.add_needed) {
    text += ", or `--add-needed`";
  } else if (lack.needs.size() == 1 && need.use.kind == Use::Kind::file) {
    text += wanted.is_in_job ? ", or mount it with `--mount_dirs`"
                             : ", or mount it on the workers and say so with `--mount-dirs`";
  } else if (lack.needs.size() == 1 && need.use.kind == Use::Kind::module && wanted.is_in_job) {
    text += ", or name that folder in the job's `--python_paths` and `--mount_dirs`";
  }
  return text;
}

}  // namespace

std::string hint_for(const Lack& lack, const RehearsalRequest& wanted, const WorkersView& view, const fs::path& venv) {
  Remedy remedy;
  std::ranges::for_each(lack.needs, [&](const Need* need) { add_remedy(*need, view, remedy); });
  if (const Need& first = *lack.needs.front(); is_plug_in(first) && remedy.options.size() > 1) {
    remedy.options = {"--add-library " + shell_word(parent_of(first.use.name))};
  }
  std::ranges::stable_partition(remedy.options, [](const std::string& option) { return !option.starts_with("--env"); });
  std::vector<std::string> steps;
  if (!remedy.options.empty()) {
    steps.push_back(fmt::format("give `{}`{}", fmt::join(remedy.options, " "),
                                lack.level == Level::note ? "" : other_ways(lack, remedy, wanted, venv)));
  }
  if (!remedy.mounts.empty()) {
    steps.push_back(wanted.is_in_job ? fmt::format("mount the data: add `{}` to the job",
                                                   "--mount_dirs " + shell_line(remedy.mounts))
                                     : fmt::format("mount the data on the workers, and say so with `--mount-dirs {}`",
                                                   shell_word(fmt::format("{}", fmt::join(remedy.mounts, ",")))));
  }
  append(steps, std::move(remedy.advice));
  if (const Need* host = lack.need_of(Use::Kind::host); host != nullptr && steps.empty()) {
    return lack.level == Level::note ? "a worker may wait for it to time out first" : advice_on_host(host->use);
  }
  return fmt::format("{}{}", lack.level == Level::note ? "if it should have it all the same, " : "",
                     fmt::join(steps, "; also "));
}

}  // namespace cswbuild::pipeline

#include "cli/settings/additions.h"

#include <fmt/core.h>

#include "support/fs/path.h"
#include "support/held.h"
#include "support/text/encoding.h"
#include "support/text/text.h"
#include "worker/rehearsal/replay.h"

namespace cswbuild::cli {
namespace {

std::string absolute_path(std::string_view path) {
  if (path.empty()) {
    throw Error(Failure::usage, "a path is empty", "name a file or a folder");
  }
  return join_path("", fs::absolute(path).native());
}

std::string name_or_path(const std::string& word) {
  return word.empty() || contains(word, "/") ? absolute_path(word) : word;
}

bool is_word_of(std::string_view text, std::string_view others) {
  const auto fits = [&](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || contains(others, std::string(1, static_cast<char>(c)));
  };
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) == 0 &&
         std::ranges::all_of(text, fits);
}

/// The place in the image, and the source.
std::pair<std::string, std::string> added_file(const std::string& word) {
  const std::size_t colon = stat_path(word) ? std::string::npos : word.rfind(':');
  const std::string source = absolute_path(word.substr(0, colon));
  std::string place = colon == std::string::npos ? source : word.substr(colon + 1);
  if (place.ends_with('/') && stat_file(source)) {
    place += name_of(source);
  }
  const std::string plain = join_path("/", place);
  const auto is_in = [&](std::string_view folder) { return relative_to(plain, folder).has_value(); };
  if (!place.starts_with('/') || contains(place + "/", "/../") || plain == "/" || is_in("/dev") || is_in("/proc") ||
      is_in("/sys")) {
    throw Error(Failure::usage, fmt::format("`{}` is no place in the image", place),
                "write DEST as an absolute path below the root, with no `..`, and outside `/dev`, `/proc` and `/sys`");
  }
  return {plain, source};
}

/// No message has the value, which may be a secret.
std::pair<std::string, std::string> added_variable(const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  if (name == word || !is_word_of(name, "")) {
    const std::string shown = name.substr(0, name.find_first_of(" \t:"));
    throw Error(Failure::usage, fmt::format("`{}{}` is no variable with a value", shown, shown == word ? "" : "..."),
                "write `NAME=VALUE`, with letters, digits and `_` in the name");
  }
  if (name == "PYTHONHOME") {
    throw Error(Failure::usage, "`PYTHONHOME` would lead Python past the venv", "leave it out");
  }
  if (!is_utf8(word)) {
    throw Error(Failure::usage, fmt::format("the value of `{}` is not UTF-8, which an image's variables must be", name),
                "convert it, as with `iconv -f latin1 -t utf-8`");
  }
  return {name, word.substr(name.size() + 1)};
}

std::string module_name(const std::string& word) {
  const bool is_plain = std::ranges::all_of(word, [](unsigned char c) { return c < 0x80; });
  if (is_plain && (!is_word_of(word, ".") || word.starts_with('.') || word.ends_with('.'))) {
    throw Error(Failure::usage, fmt::format("`{}` is no module's name", word),
                "write it as after `import`, or write `all`");
  }
  return word;
}

template <class Container, class Convert>
void insert_each(const SettingText& setting, Convert convert, Container& container) {
  std::ranges::move(each_of(setting, convert), std::inserter(container, container.end()));
}

}  // namespace

additions::Request additions_of(const Settings& settings) {
  additions::Request request{.home = join_path("", home_directory().value_or("").native())};
  insert_each(settings.add_program, name_or_path, request.programs);
  insert_each(settings.add_library, name_or_path, request.libraries);
  insert_each(settings.add_file, added_file, request.files);
  insert_each(settings.include, absolute_path, request.code);
  if (settings.cpu_only.value) {  // On a node that has a GPU, its driver would read the device code.
    request.variables["CUDA_VISIBLE_DEVICES"] = "";
  }
  for (auto& [name, value] : each_of(settings.env, added_variable)) {
    request.variables[name] = std::move(value);
  }
  return request;
}

std::vector<std::string> named_mounts(const Settings& settings) {
  std::vector<std::string> mounts;
  for (const std::string& folders : settings.mount_dirs.value) {
    for (const std::string_view folder : split(folders, ",")) {
      if (!settings.dry_run.value && !stat_path(folder)) {
        throw Error(Failure::usage, fmt::format("{}: there is no folder `{}`", settings.mount_dirs.source, folder),
                    "check the path; a comma parts two folders");
      }
      mounts.push_back(absolute_path(folder));
    }
  }
  return mounts;
}

pipeline::RehearsalRequest rehearsal_settings(const Settings& settings) {
  pipeline::RehearsalRequest request{.timeout = held(settings.loader_timeout.value),
                                     .add_needed = settings.add_needed.value,
                                     .mounts = named_mounts(settings),
                                     .insists_on_runtime = settings.runtime.value.has_value()};
  if (settings.runtime.value != "none") {
    request.bubblewraps = worker::bubblewraps_at_hand();
    request.runtimes = settings.runtime.value
                           ? std::vector{attributed_to(settings.runtime.source,
                                                       [&] { return worker::find_runtime(settings.runtime.value); })}
                           : worker::runtimes_at_hand();
  }
  return request;
}

std::optional<pipeline::RehearsalRequest> rehearsal_of(const Settings& settings) {
  if (settings.imports.value.empty() && !settings.loader.value && !settings.add_needed.value) {
    return std::nullopt;
  }
  pipeline::RehearsalRequest request = rehearsal_settings(settings);
  request.loader = settings.loader.value.value_or("");
  request.params = settings.params.value;
  insert_each(settings.imports, module_name, request.imports);
  if (request.imports.empty() && request.loader.empty()) {
    request.imports = {"all"};
  }
  request.python_paths = {fs::current_path()};
  append(request.mounts, settings.site.defaults.mount_dirs);
  append(request.mounts, settings.site.admin.mount_dirs());
  if (fs::current_path() != "/") {
    request.mounts.push_back(fs::current_path());
  }
  request.insists_on_loader = settings.loader.is_flag();
  return request;
}

void rehearse_only_to_add(pipeline::BuildRequest& request) {
  if (request.rehearsal && request.rehearsal->add_needed) {
    request.rehearsal->runtimes.clear();
    request.rehearsal->insists_on_runtime = true;  // With none to insist on, nothing is run in the image.
  } else {
    request.rehearsal.reset();
  }
}

}  // namespace cswbuild::cli

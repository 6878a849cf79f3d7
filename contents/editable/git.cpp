#include "contents/editable/git.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "support/fs/path.h"
#include "support/held.h"
#include "support/process.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::string_view nul_byte("\0", 1);

/// Those of these variables that are set, as `NAME=VALUE`.
Command inherited_variables(std::initializer_list<const char*> names) {
  Command variables;
  for (const char* name : names) {
    if (const auto value = environment_variable(name)) {
      variables.push_back(fmt::format("{}={}", name, *value));
    }
  }
  return variables;
}

/// They say where the user's own settings are.
Command settings_variables() {
  return inherited_variables(
      {"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"});
}

/// Runs git in `folder` with hardly any but these `variables`. git 1.8.3 has no `-C`, so a shell goes there.
std::string run_git(const std::string& folder, Command variables, const Command& arguments, std::string_view input = {},
                    std::optional<Deadline> deadline = std::nullopt) {
  const auto git = find_program("git");
  if (!git) {
    throw Error(Failure::unfinished, "there is no `git` on `PATH`");
  }
  Command command{"/usr/bin/env", "-i"};
  append(command, inherited_variables({"PATH", "LD_LIBRARY_PATH"}));
  append(command, std::move(variables));
  append(command, {"/bin/sh", "-c", R"(cd "$0" && exec "$@")", folder, fs::absolute(*git), "--no-pager"});
  append(command, arguments);
  const auto patience =
      deadline ? std::chrono::ceil<std::chrono::seconds>(*deadline - Deadline::clock::now()) : std::chrono::seconds(60);
  if (patience.count() <= 0) {
    throw Error(Failure::unfinished, "it takes too long");
  }
  Process::Result result = run(command, input, patience);
  const bool found_nothing = result.status == 1 && result.errors.empty();
  if (result.status != 0 && !found_nothing) {
    const std::vector<std::string_view> said = split(result.errors, "\n");
    const auto cause = std::ranges::find_if(said, [](std::string_view line) { return !line.starts_with("warning:"); });
    throw Error(Failure::unfinished, cause == said.end() ? fmt::format("it ended with status {}", result.status)
                                                         : fmt::format("it says `{}`", *cause));
  }
  return std::move(result.output);
}

Fingerprint with_files(Fingerprint key, const std::set<std::string>& paths) {
  for (const std::string& path : paths) {
    const auto file = Entry::on_disk(path);
    key = key.with(path).with(file ? file->fingerprint : Fingerprint());
  }
  return key;
}

/// The files that git reads settings from, unless others include more.
std::set<std::string> usual_settings_files(const GitSettings& settings) {
  const fs::path git = real_location(find_program("git").value_or("/usr/bin/git"));
  return {"/etc/gitconfig",
          environment_variable("GIT_CONFIG_SYSTEM").value_or(git.parent_path().parent_path() / "etc/gitconfig"),
          environment_variable("GIT_CONFIG_GLOBAL").value_or(home_directory().value_or("/") / ".gitconfig"),
          xdg_directory("XDG_CONFIG_HOME", ".config").value_or("/") / "git/config",
          settings.common_folder + "/config",
          settings.folder + "/config.worktree"};
}

/// Naming the repository spares git the search for it, in which it would refuse one that another user owns.
GitSettings locate_repository(const std::string& top) {
  const std::string answer = run_git(top, {}, {"--git-dir=.git", "rev-parse", "--git-dir", "--git-common-dir"});
  const std::vector<std::string_view> folders = split(answer, "\n");
  if (folders.size() != 2) {
    throw Error(Failure::unfinished, "it does not say where the repository is");
  }
  // A git that is too old for linked work trees prints the option that it does not know.
  return {.folder = join_path(top, folders[0]),
          .common_folder = join_path(top, folders[folders[1] == "--git-common-dir" ? 0 : 1])};
}

/// git does not say which file a relative include stood in, so it counts as beside each of `files`.
GitSettings ask_settings(const std::string& top, GitSettings settings, const std::set<std::string>& files) {
  const std::string answer =
      run_git(top, settings_variables(),
              {"--git-dir=.git", "config", "-z", "--path", "--get-regexp",
               R"(^(core\.excludesfile|core\.ignorecase|extensions\.objectformat|index\.sparse|include.*\.path)$)"});
  settings.excludes_file = xdg_directory("XDG_CONFIG_HOME", ".config").value_or("/") / "git/ignore";
  for (const std::string_view pair : split(answer, nul_byte)) {
    const auto [name, value] = split_once(pair, "\n").value_or(std::pair(pair, std::string_view("true")));
    if (name == "core.excludesfile") {
      settings.excludes_file = value.empty() ? "/dev/null" : join_path(top, value);
    } else if (name == "core.ignorecase") {
      settings.ignores_case = value;
    } else if (name == "extensions.objectformat") {
      settings.object_format = value;
    } else if (name == "index.sparse") {
      settings.has_sparse_index = value;
    } else {
      for (const std::string& file : files) {
        if (stat_path(file)) {
          settings.included_files.insert(join_path(parent_of(file), value));
        }
      }
    }
  }
  return settings;
}

GitSettings read_settings(const std::string& top, Memo& memo) {
  const auto repository = memo.get<GitSettings>("git-repository", with_files({}, {top + "/.git", top + "/.git/config"}),
                                                [&] { return locate_repository(top); });
  if (::access(repository.folder.c_str(), R_OK | X_OK) != 0) {
    throw Error::system("read", repository.folder, errno);
  }
  const Fingerprint subject =
      with_files(Fingerprint::of(serialise(settings_variables())), {repository.folder + "/HEAD"});
  // An included file is known only from an answer, which holds only for as long as that file is unchanged too.
  constexpr int deepest_include = 4;
  std::set<std::string> files = usual_settings_files(repository);
  for (int depth = 0;; ++depth) {
    auto settings = memo.get<GitSettings>("git-settings", with_files(subject, files),
                                          [&] { return ask_settings(top, repository, files); });
    if (std::ranges::includes(files, settings.included_files) || depth == deepest_include) {
      return settings;
    }
    files.merge(settings.included_files);
  }
}

void copy_for_git(const fs::path& from, const fs::path& to) {
  if (const auto bytes = read_file_if_present(from, GiB)) {
    write_file(to, *bytes, Durability::unsynced);
  }
}

}  // namespace

bool is_checkout(const std::string& folder) {
  const std::string git = folder + "/.git";
  const auto stat = stat_path(git);
  return stat && (stat->kind == FileKind::regular || stat_path(git + "/HEAD") || ::access(git.c_str(), X_OK) != 0);
}

std::string checkout_holding(std::string folder) {
  while (!folder.empty() && !is_checkout(folder)) {
    folder = parent_of(folder);
  }
  return folder;
}

WorkTree::WorkTree(std::string top, Memo& memo, Findings& findings)
    : top_(std::move(top)), memo_(memo), findings_(findings) {
  if (!is_checkout(top_)) {
    return;
  }
  try {
    const GitSettings& settings = settings_.emplace(read_settings(top_, memo_));
    rules_ = with_files(Fingerprint::of(serialise(settings)),
                        {settings.excludes_file, settings.common_folder + "/info/exclude"});
  } catch (const Error& error) {
    report(error);
  }
}

void WorkTree::enter(const std::string& folder) {
  if (const auto file = Entry::on_disk(folder + "/.gitignore")) {
    rules_ = rules_.value_or(Fingerprint()).with(file->fingerprint);
  }
}

std::set<std::string> WorkTree::ignored_among(const std::vector<Child>& children) {
  if (!rules_ || children.empty()) {
    return {};
  }
  Fingerprint key = rules_->with(top_);
  for (const Child& child : children) {
    key = key.with(child.is_folder ? 1U : 0U);
  }
  const std::string question = path_list(children);
  try {
    const auto paths =
        memo_.get<std::vector<std::string>>("git-ignored", key.with(question), [&] { return ask_ignored(question); });
    return {paths.begin(), paths.end()};
  } catch (const Error& error) {
    report(error);
    return {};
  }
}

bool WorkTree::tracks(const std::string& path) {
  if (!settings_) {
    return false;
  }
  if (!tracked_) {
    try {
      tracked_ = memo_.get<std::vector<std::string>>("git-tracked", with_files({}, {settings_->folder + "/index"}),
                                                     [&] { return ask_tracked(); });
    } catch (const Error& error) {
      report(error);
      tracked_.emplace();
    }
  }
  const std::vector<std::string>& tracked = held(tracked_);
  const std::string name(held(relative_to(path, top_)));
  const auto inside = std::ranges::lower_bound(tracked, name + "/");
  return std::ranges::binary_search(tracked, name) || (inside != tracked.end() && relative_to(*inside, name));
}

std::string WorkTree::head() {
  const std::string answer =
      settings_ ? run_git(top_, {}, {"--git-dir=.git", "rev-parse", "--quiet", "--verify", "HEAD"}, {}, deadline_) : "";
  if (answer.empty()) {
    throw Error(Failure::unfinished, "it names no commit");
  }
  return std::string(trim(answer));
}

/// The checkout's objects are lent to the empty repository. git only reads those that it borrows.
WorkTree::Index WorkTree::index_under(const std::string& folder) {
  copy_index();
  make_directories(own_repository() / "objects/info");
  write_file(own_repository() / "objects/info/alternates", held(settings_).common_folder + "/objects\n",
             Durability::unsynced);
  const std::string answer = ask({"ls-files", "-z", "-t", "--stage"}, {}, "index");
  Index index;
  for (const std::string_view row : split(answer, nul_byte)) {  // "TAG MODE OBJECT STAGE", a tab and the path.
    const auto parts = split_once(row, "\t");
    const std::vector<std::string_view> facts = split(parts ? parts->first : "", " ");
    if (!parts || facts.size() != 4) {
      throw Error(Failure::unfinished, "its list of tracked files has an unknown form");
    }
    if (std::string path = join_path(top_, parts->second); relative_to(path, folder)) {
      index.emplace(std::move(path), Tracked{std::string(facts[2]), facts[1] == "160000", facts[0] == "S"});
    }
  }
  return index;
}

bool WorkTree::ignores_all(const std::vector<Child>& children) {
  return children.empty() || ask_ignored(path_list(children)).size() == children.size();
}

bool WorkTree::differs_from(const std::string& commit, const std::string& folder, const Index& index,
                            const std::vector<Child>& as_tracked) {
  const std::string pathspec = fmt::format("./{}", held(relative_to(folder, top_)));
  write_file(own_repository() / "HEAD", commit + "\n", Durability::unsynced);
  // `status` would pass over a submodule's staged commit.
  if (!ask({"--literal-pathspecs", "diff-index", "--cached", "--name-only", "HEAD", "--", pathspec}, {}, "index")
           .empty()) {
    return true;
  }
  // The user may have told git not to look at a file. One that is absent and skipped is outside a sparse checkout.
  std::vector<Child> tracked;
  std::vector<Child> skipped;
  for (const auto& [path, file] : index) {
    tracked.push_back({path});
    if (file.is_skipped && stat_path(path)) {
      skipped.push_back({path});
    }
  }
  ask({"update-index", "--no-assume-unchanged", "-z", "--stdin"}, path_list(tracked), "index");
  ask({"update-index", "--assume-unchanged", "-z", "--stdin"}, path_list(as_tracked), "index");
  if (!skipped.empty()) {
    ask({"update-index", "--no-skip-worktree", "-z", "--stdin"}, path_list(skipped), "index");
  }
  // To preload its index, git would look at the marked files all the same.
  return !ask({"-c", "core.preloadIndex=false", "-c", "core.fileMode=false", "--literal-pathspecs", "status",
               "--porcelain", "--untracked-files=no", "--ignore-submodules=all", "--", pathspec},
              {}, "index")
              .empty();
}

std::string WorkTree::path_list(const std::vector<Child>& children) const {
  std::string list;
  for (const Child& child : children) {
    // Without the dot, git would take a leading colon for magic.
    list.append("./").append(held(relative_to(child.path, top_))).append(nul_byte);
  }
  return list;
}

/// git touches the shared part of a split index whenever it reads it. The copy keeps the index's date, by which git
/// knows which files may have been edited in the very second in which it was written.
void WorkTree::copy_index() {
  const fs::path folder = held(settings_).folder;
  std::error_code absent;
  const fs::file_time_type written = fs::last_write_time(folder / "index", absent);
  for (const std::string& name : names_in(folder)) {
    if (name == "index" || name.starts_with("sharedindex.")) {
      copy_for_git(folder / name, own_repository() / name);
    }
  }
  fs::last_write_time(own_repository() / "index", written, absent);
}

/// Older releases of git print a path that a `!` rule takes back too, so the rule is asked for with it.
std::vector<std::string> WorkTree::ask_ignored(const std::string& question) {
  constexpr std::size_t fields_in_row = 4;  // The ignore file, the line, the rule and the path.
  const std::string answer = ask({"check-ignore", "-z", "--verbose", "--stdin"}, question, "no-index");
  const std::vector<std::string_view> fields = split(answer, nul_byte);
  std::vector<std::string> paths;
  for (std::size_t end = fields_in_row; end <= fields.size(); end += fields_in_row) {
    if (!fields[end - 2].starts_with('!')) {
      paths.push_back(join_path(top_, fields[end - 1]));
    }
  }
  return paths;
}

/// git would need the objects to expand a sparse index.
std::vector<std::string> WorkTree::ask_tracked() {
  const GitSettings& settings = held(settings_);
  copy_index();
  Command arguments{"ls-files", "-z"};
  if (parse_boolean(settings.has_sparse_index) == true) {
    copy_for_git(settings.folder + "/info/sparse-checkout", own_repository() / "info/sparse-checkout");
    arguments = {"-c",       "index.sparse=true",
                 "-c",       "core.sparseCheckout=true",
                 "-c",       "core.sparseCheckoutCone=true",
                 "-c",       "sparse.expectFilesOutsideOfPatterns=true",
                 "ls-files", "-z",
                 "--sparse"};
  }
  const std::string answer = ask(arguments, {}, "index");
  const std::vector<std::string_view> names = split(answer, nul_byte);
  std::vector<std::string> paths(names.begin(), names.end());
  std::ranges::sort(paths);
  return paths;
}

std::string WorkTree::ask(const std::vector<std::string>& arguments, std::string_view input, std::string_view index) {
  const std::string repository = fs::absolute(own_repository());
  Command command;
  if (settings_) {
    command = {"-c", "core.excludesFile=" + settings_->excludes_file, "-c",
               fmt::format("core.ignoreCase={}", parse_boolean(settings_->ignores_case) == true)};
  }
  append(command, arguments);
  return run_git(top_,
                 {"HOME=" + repository, "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + repository, "GIT_WORK_TREE=.",
                  fmt::format("GIT_INDEX_FILE={}/{}", repository, index)},
                 command, input, deadline_);
}

const fs::path& WorkTree::own_repository() {
  if (!own_repository_) {
    auto made = std::make_unique<TemporaryDirectory>();
    const fs::path& folder = made->path();
    for (const char* name : {"info", "objects", "refs"}) {
      make_directories(folder / name);
    }
    write_file(folder / "HEAD", "ref: refs/heads/none\n", Durability::unsynced);
    if (settings_) {
      copy_for_git(settings_->common_folder + "/info/exclude", folder / "info/exclude");
    }
    if (settings_ && settings_->object_format == "sha256") {
      write_file(folder / "config", "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n",
                 Durability::unsynced);
    }
    own_repository_ = std::move(made);
  }
  return own_repository_->path();
}

/// To ship what git may ignore could leak it, and to drop what git may track could break the image.
void WorkTree::report(const Error& error) {
  if (!std::exchange(has_reported_, true)) {
    findings_.push_back(
        {.code = Code::git_unanswered,
         .message = fmt::format("git cannot tell what is ignored and what is tracked in `{}`: {}", top_, error.what()),
         .hint = "see that `git status` works there; with `--allow git-unanswered`, a file ships unless git can still "
                 "call it ignored"});
  }
}

}  // namespace cswbuild::contents

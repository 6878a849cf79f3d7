#include "worker/runtime.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::worker {
namespace {

Command apptainer_words(const Container& container) {
  Command words{container.runtime.program, "exec"};
  for (const std::string& folder : mounted_folders(container.mounts, container.folder)) {
    words.insert(words.end(), {"--bind", folder});
  }
  for (const auto& [place, source] : container.placed) {
    words.insert(words.end(), {"--bind", fmt::format("{}:{}", mountable(source), mountable(place))});
  }
  if (container.overlay) {
    words.insert(words.end(), {"--overlay", mountable(*container.overlay) + ":ro"});
  }
  words.insert(words.end(), {"--pwd", container.folder, container.image});
  return words;
}

/// A runtime that cannot mount a SIF's overlay runs the base alone, and says nothing. The trial is a container of its
/// own, since the image may have no shell.
Command overlay_guard(const Container& container, const std::string& mark) {
  Command trial = apptainer_words(container);
  trial.insert(trial.end(), {mark, "-V"});
  const std::string complaint = fmt::format(
      "nothing was run: if {} is missing, the runtime did not mount the overlay with the venv; build with --flatten",
      mark);
  const std::string script =
      fmt::format(R"(said=$({} 2>&1 </dev/null) && exec "$@"; status=$?; printf "%s\n" "$said" "{}" >&2; exit $status)",
                  shell_line(trial), complaint);
  return {"/bin/sh", "-c", script, "sh"};
}

Command podman_words(const Container& container) {
  // Podman 4.3 names an image after its layout's path, and refuses a capital or a dot-folder there.
  Command words = container.layout ? Command{"-C", *container.layout} : Command{};
  // The namespaces are shared as with Apptainer: as process 1 the command would ignore signals, and loaders need more
  // shared memory than a container gets.
  words.insert(words.end(),
               {container.runtime.program, "run", "--rm", "--quiet", container.terminal ? "-it" : "-i", "--pid=host",
                "--ipc=host", "--network=host", "--security-opt=label=disable", "--entrypoint="});
  if (!container.verify_tls) {
    words.emplace_back("--tls-verify=false");
  }
  for (const std::string& folder : mounted_folders(container.mounts, container.folder)) {
    words.insert(words.end(), {"--volume", fmt::format("{0}:{0}", folder)});
  }
  for (const auto& [place, source] : container.placed) {
    words.insert(words.end(), {"--volume", fmt::format("{}:{}", mountable(source), mountable(place))});
  }
  words.insert(words.end(), {"--workdir", container.folder,
                             container.layout ? "oci:/proc/self/cwd:" + container.image : container.image});
  return words;
}

}  // namespace

std::string mountable(const std::string& path) {
  if (path.find_first_of(":,\\\n") != std::string::npos) {
    throw Error(Failure::usage,
                fmt::format("cannot mount `{}`, since it has a colon, a comma, a backslash or a line end", path),
                "rename it, or use a folder above it");
  }
  return path;
}

std::vector<std::string> mounted_folders(const std::vector<std::string>& mounts, const std::string& entered) {
  std::vector<std::string> folders;
  std::ranges::transform(mounts, std::back_inserter(folders), mountable);
  folders.push_back(mountable(entered));
  std::ranges::sort(folders);
  folders.erase(std::unique(folders.begin(), folders.end()), folders.end());
  std::erase(folders, "/");  // It would hide the image.
  return folders;
}

Runtime find_runtime(const std::optional<std::string>& named) {
  for (const std::string name : {"apptainer", "singularity", "podman"}) {
    if (named ? contains(fs::path(*named).filename().native(), name) : find_program(name).has_value()) {
      const std::string program = named.value_or(name);
      return {name == "podman" ? Runtime::Kind::podman : Runtime::Kind::apptainer,
              contains(program, "/") ? fs::absolute(program).native() : program};
    }
  }
  throw Error(Failure::usage,
              named ? fmt::format("`{}` is not a runtime that cswbuild knows", *named)
                    : "there is no container runtime on `PATH`",
              "give `--runtime` the name or the path of `apptainer`, `singularity` or `podman`, or load its module");
}

Command in_container(const Container& container, const Command& command) {
  Command words{"env", "-u", "PYTHONPATH", "-u", "LD_LIBRARY_PATH"};
  if (container.overlay_mark) {
    std::ranges::copy(overlay_guard(container, *container.overlay_mark), std::back_inserter(words));
  }
  const Command runtime =
      container.runtime.kind == Runtime::Kind::podman ? podman_words(container) : apptainer_words(container);
  words.insert(words.end(), runtime.begin(), runtime.end());
  words.insert(words.end(), container.entrypoint.begin(), container.entrypoint.end());
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

}  // namespace cswbuild::worker

#include "worker/rehearsal/replay.h"

#include <fmt/core.h>
#include <unistd.h>

#include "support/finding.h"
#include "support/text/text.h"

namespace cswbuild::worker {
namespace {

std::string performer_path() { return fmt::format("/{}/perform.py", performer_folder); }

/// The first is the most like a worker. The others are for a machine that does not allow it.
std::vector<Command> conditions_for(Runtime::Kind kind) {
  if (kind == Runtime::Kind::apptainer) {
    return {{"--net", "--network=none"}, {"--userns", "--net", "--network=none"}, {}};
  }
  // A worker has the user's own rights to the mounts, under a uid that is not in the image.
  const Command stranger = ::geteuid() == 0 ? Command{"--user=12345:12345", "--cap-add=DAC_OVERRIDE"}
                                            : Command{"--userns=keep-id:uid=12345,gid=12345"};
  Command unlisted = stranger;
  unlisted.emplace_back("--passwd=false");
  return {unlisted, stranger, {}};
}

Command sandbox_command(const Runtime& runtime, const Command& conditions, const Sandbox& sandbox) {
  const bool is_podman = runtime.kind == Runtime::Kind::podman;
  Command words{"env", "-u", "PYTHONPATH", "-u", "LD_LIBRARY_PATH", runtime.program};
  append(words, is_podman ? Command{"run", "--rm", "-i", "--network=none", "--read-only", "--shm-size=4g",
                                    "--http-proxy=false", "--security-opt=label=disable"}
                          : Command{"exec", "--contain", "--cleanenv", "--no-home", "--workdir", sandbox.scratch,
                                    "--pwd", "/"});
  append(words, conditions);
  const std::string mount = is_podman ? "--volume" : "--bind";
  for (const auto& [place, source] : sandbox.mounts) {
    append(words,
           {mount, fmt::format("{}:{}{}", mountable(source), mountable(place), sandbox.changes_nothing ? ":ro" : "")});
  }
  for (const auto& [path, source] : sandbox.files) {
    append(words, {mount, fmt::format("{}:{}:ro", mountable(source), mountable(path))});
  }
  for (const std::string& variable : sandbox.variables) {
    if (is_podman) {
      words.push_back("--env=" + variable);
    } else if (variable.starts_with("PYTHONPATH=") || contains(variable, "_NUM_THREADS=")) {
      words.insert(words.begin() + 5, "SINGULARITYENV_" + variable);  // It finds the image's own in the root.
    }
  }
  if (is_podman) {
    words.emplace_back("--rootfs");
  }
  append(words, {sandbox.root, sandbox.python, performer_path()});
  return words;
}

/// The root is writable only until bubblewrap has made the mount points in it.
Command bubblewrap_command(const Bubblewrap& bubblewrap, const Sandbox& sandbox) {
  Command words{"env", "-i"};
  append(words, bubblewrap.start());
  append(words, {"--bind", sandbox.root, "/"});
  append(words, bubblewrap.devices());
  append(words, {"--bind", sandbox.root / "tmp", "/tmp", "--ro-bind-try", "/sys", "/sys"});
  for (const auto& [place, source] : sandbox.mounts) {
    append(words, sandbox.changes_nothing ? bubblewrap.protect(source, place) : Command{"--bind", source, place});
  }
  for (const auto& [place, source] : sandbox.files) {
    append(words, {"--ro-bind", source, place});
  }
  for (const std::string& variable : sandbox.variables) {
    append(words, {"--setenv", variable.substr(0, variable.find('=')), variable.substr(variable.find('=') + 1)});
  }
  append(words,
         {"--setenv", "HOME", sandbox.home, "--remount-ro", "/", "--chdir", "/", sandbox.python, performer_path()});
  return words;
}

}  // namespace

std::vector<Runtime> runtimes_at_hand() {
  std::vector<Runtime> runtimes;
  for (const char* name : {"podman", "apptainer", "singularity"}) {
    if (const auto program = find_program(name)) {
      runtimes.push_back(find_runtime(program->native()));
    }
  }
  return runtimes;
}

Replay replay(const Script& script, const Sandbox& sandbox, const Isolation& isolation) {
  std::string obstacle;
  try {
    if (const auto& bubblewrap = isolation.bubblewrap) {
      return {.runtime = "bubblewrap",
              .outcomes = perform_in(bubblewrap_command(*bubblewrap, sandbox), script, false, sandbox.listener)};
    }
  } catch (const Error& error) {
    obstacle = fmt::format("bubblewrap could not start it: {}", error.what());
  }
  for (const Runtime& runtime : isolation.runtimes) {
    for (const Command& conditions : conditions_for(runtime.kind)) {
      try {
        const bool keeps_home = runtime.kind == Runtime::Kind::apptainer;
        auto outcomes = perform_in(sandbox_command(runtime, conditions, sandbox), script, keeps_home, sandbox.listener);
        return {.runtime = fs::path(runtime.program).filename(), .outcomes = std::move(outcomes)};
      } catch (const Error& error) {
        obstacle = fmt::format("`{}` could not start it: {}", runtime.program, error.what());
      }
    }
  }
  return {.obstacle = obstacle};
}

}  // namespace cswbuild::worker

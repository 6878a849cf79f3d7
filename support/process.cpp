#include "support/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "support/held.h"
#include "support/interrupt.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

struct Channel {
  File ours;
  File theirs;
};

Channel output_channel(const std::string& program) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw Error::system("run", program, errno);
  }
  return {{ends[0], program}, {ends[1], program}};
}

/// A socket, because writing to one whose reader has gone can be told not to raise SIGPIPE.
Channel input_channel(const std::string& program) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error::system("run", program, errno);
  }
  return {{ends[0], program}, {ends[1], program}};
}

pid_t spawn(Command command, const std::array<int, 3>& streams) {
  const std::vector<char*> arguments = words_for_exec(command);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; const int stream : streams) {
    posix_spawn_file_actions_adddup2(&actions, stream, number++);
  }
  pid_t id = -1;
  const int failure = ::posix_spawnp(&id, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw Error::system("run", command[0], failure);
  }
  return id;
}

int wait_for(pid_t id) {
  keep_on_interrupt(std::to_string(id));
  int status = 0;
  while (::waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void collect(std::optional<File>& stream, std::string& bytes) {
  std::array<char, 64 * KiB> buffer;
  const std::size_t count = held(stream).read(buffer);
  bytes.append(buffer.data(), count);
  if (count == 0) {
    stream.reset();
  }
}

}  // namespace

std::vector<char*> words_for_exec(Command& command) {
  std::vector<char*> words;
  for (std::string& word : command) {
    words.push_back(word.data());
  }
  words.push_back(nullptr);
  return words;
}

Process::Process(const Command& command, std::chrono::seconds timeout) : program_(command.at(0)), timeout_(timeout) {
  Channel input = input_channel(program_);
  Channel output = output_channel(program_);
  Channel errors = output_channel(program_);
  id_ = spawn(command, {input.theirs.descriptor(), output.theirs.descriptor(), errors.theirs.descriptor()});
  undo_on_interrupt(std::to_string(id_), [] {}, [id = id_] { ::kill(id, SIGKILL); });
  input_ = std::move(input.ours);
  output_ = std::move(output.ours);
  errors_ = std::move(errors.ours);
}

Process::~Process() {
  if (id_ > 0) {
    ::kill(id_, SIGKILL);
    wait_for(id_);
  }
}

/// Writes and reads at once, so that neither side can block the other, until the input is sent and `done`.
template <class Done>
void Process::exchange(std::string_view input, Done done) {
  const auto deadline = std::chrono::steady_clock::now() + timeout_;
  const auto watch = [](const std::optional<File>& file, short events) {
    return pollfd{.fd = file && events != 0 ? file->descriptor() : -1, .events = events};
  };
  while (!input.empty() || !done()) {
    std::array streams{watch(input_, input.empty() ? 0 : POLLOUT), watch(output_, POLLIN), watch(errors_, POLLIN)};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0 || ::poll(streams.data(), streams.size(), static_cast<int>(left.count())) == 0) {
      throw Error(Failure::unfinished, fmt::format("`{}` gave no answer within {} s", program_, timeout_.count()),
                  "run it by hand to see what it waits for", Code::timeout);
    }
    if (streams[0].revents != 0) {
      const ssize_t sent = ::send(streams[0].fd, input.data(), input.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (sent >= 0 || (errno != EAGAIN && errno != EINTR)) {
        input.remove_prefix(sent >= 0 ? static_cast<std::size_t>(sent) : input.size());
      }
    }
    if (streams[1].revents != 0) {
      collect(output_, result_.output);
    }
    if (streams[2].revents != 0) {
      collect(errors_, result_.errors);
    }
  }
}

void Process::send(std::string_view input) {
  exchange(input, [] { return true; });
}

std::string Process::receive(std::size_t count) {
  exchange({}, [&] { return result_.output.size() >= count || !output_; });
  if (result_.output.size() < count) {
    const Result result = finish();
    throw Error(Failure::unfinished,
                fmt::format("`{}` ended early, with status {}: {}", program_, result.status, trim(result.errors)));
  }
  std::string bytes = result_.output.substr(0, count);
  result_.output.erase(0, count);
  return bytes;
}

Process::Result Process::finish() {
  input_.reset();
  exchange({}, [&] { return !output_ && !errors_; });
  if (id_ > 0) {
    result_.status = wait_for(std::exchange(id_, -1));
  }
  return result_;
}

Process::Result run(const Command& command, std::string_view input, std::chrono::seconds timeout) {
  Process process(command, timeout);
  process.send(input);
  return process.finish();
}

std::optional<fs::path> find_program(std::string_view name) {
  const std::string search_path = environment_variable("PATH").value_or("/usr/bin:/bin");
  for (const std::string_view folder : split(search_path, ":")) {
    fs::path candidate = fs::path(folder) / name;
    if (::access(candidate.c_str(), X_OK) == 0 && stat_file(candidate)) {
      return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace cswbuild::inline support

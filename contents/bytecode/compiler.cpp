#include "contents/bytecode/compiler.h"

#include <fmt/core.h>

#include <cstring>

namespace cswbuild::contents {
namespace {

constexpr const char* compile_sources_py =
#include "embedded/bytecode/compile_sources.py.inc"
    ;

}  // namespace

class Compiler::Turn {
 public:
  explicit Turn(Compiler& compiler) : compiler_(compiler) {
    std::unique_lock lock(compiler_.mutex_);
    compiler_.turn_ended_.wait(lock, [&] { return compiler_.free_turns_ > 0; });
    --compiler_.free_turns_;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  ~Turn() {
    const std::scoped_lock lock(compiler_.mutex_);
    ++compiler_.free_turns_;
    compiler_.turn_ended_.notify_one();
  }

 private:
  Compiler& compiler_;
};

std::unique_ptr<Process> Compiler::take_process() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    const Command command{interpreter_, "-I", "-S", "-B", "-W", "ignore", "-c", compile_sources_py};
    return std::make_unique<Process>(command, std::chrono::minutes(10));
  }
  auto process = std::move(idle_.back());
  idle_.pop_back();
  return process;
}

std::string Compiler::compile(std::string_view source, std::string_view path) {
  const Turn turn(*this);
  std::unique_ptr<Process> process = take_process();
  std::string code;
  try {
    std::uint64_t length = source.size();
    process->send(std::string(reinterpret_cast<const char*>(&length), sizeof length).append(source));
    std::memcpy(&length, process->receive(sizeof length).data(), sizeof length);
    code = process->receive(length);
  } catch (const Error& error) {
    throw Error(Failure::unfinished, fmt::format("cannot compile `{}`: {}", path, error.what()),
                "if memory ran out, raise `ulimit -v` or the job's limit, or lower `--jobs`");
  }

  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(process));
  return code;
}

}  // namespace cswbuild::contents

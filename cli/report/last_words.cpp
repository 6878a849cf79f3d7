#include "cli/report/last_words.h"

#include <unistd.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <new>

#include "cli/report/console.h"

namespace cswbuild::cli {
namespace {

constexpr const char* memory_message = "out of memory";
constexpr const char* memory_hint = "lower `--jobs`, or raise the limit on memory";

struct LastWords {
  std::atomic<bool> memory_ran_out = false;
  std::atomic<bool> json_is_owed = false;
  std::terminate_handler usual_end = nullptr;
  std::mutex speaker;
};

LastWords& last_words() {
  static LastWords state;
  return state;
}

void say_last_words() {
  LastWords& state = last_words();
  if (!state.memory_ran_out) {
    state.usual_end();
  }
  const std::scoped_lock lock(state.speaker);
  for (const char* part : {"error[unfinished]: ", memory_message, "\n  hint: ", memory_hint, "\n"}) {
    write_stream(STDERR_FILENO, part);
  }
  if (state.json_is_owed) {
    for (const char* part :
         {R"({"findings":[{"code":"unfinished","hint":")", memory_hint, R"(","level":"error","message":")",
          memory_message, R"(","package":""}],"schema":1})", "\n"}) {
      write_stream(STDOUT_FILENO, part);
    }
  }
  ::_exit(static_cast<int>(Failure::unfinished));
}

}  // namespace

Error out_of_memory() { return {Failure::unfinished, memory_message, memory_hint}; }

void prepare_last_words() {
  last_words().usual_end = std::set_terminate(say_last_words);
  std::set_new_handler([] {
    last_words().memory_ran_out = true;
    throw std::bad_alloc();
  });
}

void owe_json(bool is_owed) { last_words().json_is_owed = is_owed; }

}  // namespace cswbuild::cli

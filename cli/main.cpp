#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>

#include "cli/report/last_words.h"
#include "cli/run.h"
#include "support/interrupt.h"
#include "support/stream.h"
#include "support/threads/resource_limits.h"

namespace {

/// A closed standard stream would lend its number to the next file opened, and that file would get our messages.
/// Writes to the stand-in fail, as they should.
void hold_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(descriptor, F_GETFD) < 0) {
      ::open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
  }
}

/// A write that fails is then an error with a message. Unlike `SIG_IGN`, a handler is not passed on to children.
void survive_failed_writes() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    if (std::signal(signal, [](int) {}) == SIG_IGN) {
      std::signal(signal, SIG_IGN);
    }
  }
}

/// glibc grows a heap by a few pages at a time, and maps each block of a layer anew.
void allocate_in_large_steps() {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread yet.
  ::mallopt(M_TOP_PAD, 4 << 20);
  ::mallopt(M_MMAP_THRESHOLD, 8 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 16 << 20);
  // NOLINTEND(concurrency-mt-unsafe)
}

/// The function is looked up, since the portable program must start on glibc 2.17, which lacks it.
void set_default_stack_size(std::size_t size) {
  const auto set_default =
      reinterpret_cast<int (*)(const pthread_attr_t*)>(::dlsym(RTLD_DEFAULT, "pthread_setattr_default_np"));
  if (set_default == nullptr) {
    return;
  }
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, size);
  set_default(&attributes);
  ::pthread_attr_destroy(&attributes);
}

/// For each thread glibc reserves a heap of 64 MiB and a stack as large as `ulimit -s`, and a limit counts both.
void reserve_little_under_a_limit() {
  const auto limit = cswbuild::memory_limit();
  if (!limit) {
    return;
  }
  const auto heaps = static_cast<int>(std::clamp<std::uint64_t>(*limit / cswbuild::GiB, 1, 64));
  ::mallopt(M_ARENA_MAX, heaps);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet.
  set_default_stack_size(4 * cswbuild::MiB);
}

}  // namespace

int main(int argc, char** argv) {
  cswbuild::cli::prepare_last_words();
  allocate_in_large_steps();
  reserve_little_under_a_limit();
  hold_standard_descriptors();
  survive_failed_writes();
  cswbuild::handle_interrupts();
  return cswbuild::cli::run({argv + std::min(argc, 1), argv + argc}, cswbuild::cli::standard_streams());
}

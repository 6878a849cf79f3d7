#include "support/archive/deflate_state.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <sys/mman.h>

#include <cstdint>
#include <mutex>
#include <new>
#include <vector>

namespace cswbuild::inline support {
namespace {

/// States are kept for reuse until the process ends.
struct DeflateStates {
  std::mutex mutex;
  std::vector<isal_zstream*> spare;
  /// An address's bits 16 to 47. Little else is mapped from here on, and ThreadSanitizer grants nothing just below.
  std::uint32_t last_place = 0x5500'0000;
};

/// Any slot would do but the first, which is that of a run of zeros.
bool hashes_to_chosen_slot(std::uint32_t place) {
  return (crc32_iscsi(reinterpret_cast<unsigned char*>(&place), sizeof place, 0) & 0xFFFF) == 0x5A5A;
}

void* next_chosen_address(std::uint32_t& place) {
  ++place;  // A state is larger than one step.
  while (!hashes_to_chosen_slot(++place)) {
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is the point.
  return reinterpret_cast<void*>(std::uintptr_t{place} << 16);
}

/// Where the system grants none of the addresses, the state still works.
isal_zstream* map_deflate_state(std::uint32_t& place) {
  for (int tries_left = 8;; --tries_left) {
    void* const wanted = next_chosen_address(place);
    void* const memory =
        ::mmap(wanted, sizeof(isal_zstream), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
      throw std::bad_alloc();
    }
    if (memory == wanted || tries_left == 0) {
      return static_cast<isal_zstream*>(memory);
    }
    ::munmap(memory, sizeof(isal_zstream));
  }
}

}  // namespace

std::shared_ptr<isal_zstream> borrow_deflate_state() {
  static auto* const states = new DeflateStates;
  isal_zstream* state = nullptr;
  if (const std::scoped_lock lock(states->mutex); states->spare.empty()) {
    state = map_deflate_state(states->last_place);
  } else {
    state = states->spare.back();
    states->spare.pop_back();
  }
  return {new (state) isal_zstream(), [](isal_zstream* used) {
            const std::scoped_lock lock(states->mutex);
            states->spare.push_back(used);
          }};
}

}  // namespace cswbuild::inline support

#include "pipeline/request.h"

#include <sys/utsname.h>

namespace cswbuild::pipeline {

const fs::path& path_of(const Output& output) {
  return std::visit([](const auto& place) -> const fs::path& { return place.path; }, output);
}

registry::Platform this_platform() {
  utsname system{};
  ::uname(&system);
  return registry::Platform::of_machine(system.machine);
}

}  // namespace cswbuild::pipeline

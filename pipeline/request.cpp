#include "pipeline/request.h"

namespace cswbuild::pipeline {

const fs::path& path_of(const Output& output) {
  return std::visit([](const auto& place) -> const fs::path& { return place.path; }, output);
}

registry::Platform this_platform() { return registry::Platform::of_this_machine(); }

}  // namespace cswbuild::pipeline

// Builds an image with the `pipeline` library alone: build_image VENV oci:DIR
#include <iostream>

#include "pipeline/build.h"

using namespace cswbuild;

struct Printer : pipeline::Observer {
  void begin(std::string_view stage) override { std::cerr << stage << '\n'; }
  void learn(const pipeline::Account& account) override {
    for (const Finding& finding : account.findings) {
      std::cerr << facts_of(finding.code).name << ": " << finding.message << '\n';
    }
  }
};

int main(int argc, char** argv) try {
  if (argc != 3) {
    throw Error(Failure::usage, "usage: build_image VENV oci:DIR");
  }
  const pipeline::BuildRequest request{
      .venv = {.path = argv[1], .real_path = fs::canonical(argv[1])},
      .targets = {{registry::Location::parse(argv[2]), {.access = registry::Access::push}}},
      .resolve = {.offline = true}};
  Printer printer;
  std::cout << pipeline::build(request, printer).image_name << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

#include "additions/additions.h"

#include <fmt/core.h>

#include "additions/code.h"
#include "additions/files.h"
#include "additions/native.h"
#include "contents/secrets.h"

namespace cswbuild::additions {
namespace {

void add_variables(const std::map<std::string, std::string>& variables, Added& added) {
  for (const auto& [name, value] : variables) {
    if (contents::is_secret_variable(name, value)) {
      added.findings.push_back(
          {.code = Code::secret_left_out,
           .message = fmt::format("the variable `{}` may hold credentials, and is left out", name),
           .hint = "whoever can pull an image can read its variables: set it in the job's environment"});
    } else {
      added.additions.push_back({.kind = "variable", .name = name, .value = value});
    }
  }
}

}  // namespace

Added plan_additions(const Request& request, const Ground& ground, Memo& memo) {
  Placer placer(ground);
  if (!request.programs.empty() || !request.libraries.empty()) {
    add_native(request, placer, memo);
  }
  add_files(request, placer, memo);
  add_code(request.code, placer, memo);
  add_variables(request.variables, placer.added);
  return std::move(placer.added);
}

}  // namespace cswbuild::additions

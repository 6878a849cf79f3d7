#include "additions/additions.h"

#include <fmt/core.h>

#include <algorithm>

#include "additions/code.h"
#include "additions/files.h"
#include "additions/native.h"
#include "contents/secrets.h"
#include "support/credentials/credentials.h"
#include "support/fs/path.h"

namespace cswbuild::additions {
namespace {

void add_variables(const std::map<std::string, std::string>& variables, Added& added) {
  for (const auto& [name, value] : variables) {
    if (contents::is_secret_variable(name, value)) {
      added.findings.push_back({.code = Code::secret_left_out,
                                .level = Level::warning,
                                .message = fmt::format("the variable `{}` may hold credentials, and is left out", name),
                                .hint = credential_advice});
    } else {
      added.additions.push_back({.kind = contents::Addition::Kind::variable, .name = name, .value = value});
    }
  }
}

/// Open MPI's daemon stops if it finds no `ssh`. It never runs that on one node, so no rehearsal sees the need.
std::map<std::string, std::string> variables_of(const Request& request) {
  const auto adds = [&](std::string_view name) {
    return std::ranges::any_of(request.programs, [&](const std::string& program) { return name_of(program) == name; });
  };
  std::map<std::string, std::string> variables = request.variables;
  if (adds("orted") && !adds("ssh")) {
    variables.try_emplace("OMPI_MCA_plm", "isolated");
  }
  return variables;
}

}  // namespace

Added plan_additions(const Request& request, const ImageSoFar& so_far, Memo& memo, unsigned jobs) {
  Placer placer(so_far, memo, jobs);
  std::vector<AddedProgram> programs;
  if (!request.programs.empty() || !request.libraries.empty()) {
    programs = add_native(request, placer, memo);
  }
  add_files(request, placer);
  for (const AddedProgram& program : programs) {
    append(placer.added.findings, check_program_data(program, request, placer.image, memo));
  }
  add_code(request.code, placer, memo, jobs);
  add_variables(variables_of(request), placer.added);
  return std::move(placer.added);
}

}  // namespace cswbuild::additions

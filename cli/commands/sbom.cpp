#include "explain/sbom.h"

#include "cli/commands/image_operand.h"
#include "cli/report/render.h"
#include "cli/report/report.h"

namespace cswbuild::cli {

void sbom_command(const Call& call) {
  const std::string& operand = call.operands.at(0);
  const pipeline::ImageSummary image = read_operand(call, operand);
  if (!image.inventory) {
    const Finding doubt = call.report.findings.back();
    call.report.findings.pop_back();
    throw Error(Failure::usage, doubt.message, doubt.hint, doubt.code);
  }
  call.report.text = printable_json(explain::cyclonedx(image.digest, *image.inventory));
  call.report.fields["sbom"] = parse_json(call.report.text, "the SBOM");
}

}  // namespace cswbuild::cli

#include "explain/sbom.h"

#include "cli/commands/image_operand.h"
#include "cli/report/render.h"
#include "cli/report/report.h"
#include "explain/summary.h"
#include "support/held.h"

namespace cswbuild::cli {

void sbom_command(const Call& call) {
  const std::string& operand = call.operands.at(0);
  const imagebuild::PublishedImage image = explain::summarise(read_operand(call, operand));
  if (const auto doubt = explain::doubt_inventory(image, operand)) {
    if (!image.inventory) {
      throw Error(Failure::usage, doubt->message, doubt->hint, doubt->code);
    }
    call.report.findings.push_back(*doubt);
  }
  call.report.text = printable_json(explain::cyclonedx(image.digest, held(image.inventory)));
  call.report.fields["sbom"] = parse_json(call.report.text, "the SBOM");
}

}  // namespace cswbuild::cli

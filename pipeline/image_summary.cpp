#include "pipeline/image_summary.h"

#include <fmt/core.h>

#include "explain/summary.h"
#include "export/dir/manifest.h"
#include "export/dir/record.h"
#include "registry/open.h"
#include "support/held.h"

namespace cswbuild::pipeline {

ImageSummary read_summary(const Endpoint& place) {
  const registry::Location& location = place.location;
  if (location.kind == registry::Location::Kind::snapshot) {
    return {{.digest = registry::Digest::of(read_file(location.path / exports::manifest_name, GiB)),
             .inventory = exports::read_record(location.path).inventory}};
  }
  registry::Image image = registry::read_image(location, place.options, registry::Platform::of_this_machine());
  ImageSummary summary{explain::summarise(image)};
  summary.findings = image.store->findings();
  summary.image = std::move(image);
  return summary;
}

std::optional<Finding> doubt_summary(const ImageSummary& summary, std::string_view name) {
  if (summary.image || summary.inventory) {
    return explain::doubt_inventory(summary, name);
  }
  return Finding{
      .code = Code::older_image,
      .message = fmt::format("an earlier cswbuild wrote the snapshot `{}`, and did not list its packages", name),
      .hint = "`pip list --path` lists those of its `site-packages` folder"};
}

imagebuild::Inventory require_inventory(const ImageSummary& summary, const Endpoint& source, std::string_view hint) {
  if (const auto doubt = doubt_summary(summary, source.location.text())) {
    throw Error(Failure::usage, doubt->message, std::string(hint), doubt->code);
  }
  return held(summary.inventory);
}

}  // namespace cswbuild::pipeline

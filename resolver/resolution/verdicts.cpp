#include "resolver/resolution/verdicts.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/held.h"

namespace cswbuild::resolver {

Findings judge_files(const Release& release, const pyspec::SupportedTags& tags, Provenance& found) {
  bool has_wheels = false;
  for (const PublishedFile& file : found.files) {
    if (const auto wheel = pyspec::WheelName::parse(file.name)) {
      has_wheels = true;
      found.wheel_fits = found.wheel_fits || tags.rank(wheel->tags);
    }
  }
  // Yanking is by file, and a version is withdrawn once all its files are.
  found.yanked = std::ranges::all_of(found.files, [](const PublishedFile& file) { return file.yanked.has_value(); });

  Findings findings;
  if (found.yanked) {
    const std::string& reason = held(found.files.front().yanked);
    findings.push_back({.code = Code::yanked,
                        .package = release.name,
                        .message = fmt::format("`{}` {} was yanked from `{}`{}", release.name, release.version,
                                               found.place, reason.empty() ? "" : ": " + reason),
                        .hint = "it is used all the same; consider another version"});
  }
  if (has_wheels && !found.wheel_fits) {
    findings.push_back({.code = Code::wheels_unfit,
                        .package = release.name,
                        .message = fmt::format("`{}` has wheels of `{}` {}, but none for the base", found.place,
                                               release.name, release.version),
                        .hint = "only the installed files can ship; a newer base may suit its wheels"});
  }
  return findings;
}

Finding not_known_to_be_published(const Release& release, Origin origin) {
  if (origin == Origin::local) {
    return {.code = Code::unpublished,
            .package = release.name,
            .message = fmt::format("`{}` {} is published nowhere", release.name, release.version),
            .hint =
                "install a published version, or name its index with `--extra-index-url`; if it was published in "
                "the last day, `cswbuild check` asks again"};
  }
  return {.code = Code::publication_unchecked,
          .package = release.name,
          .message = fmt::format("cannot tell whether `{}` {} is published", release.name, release.version),
          .hint = "`--require-published` needs an index that answers, or a `--wheel-cache` that has it"};
}

}  // namespace cswbuild::resolver

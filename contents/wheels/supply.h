#pragma once

#include <functional>

#include "resolver/resolution.h"
#include "scanner/edits.h"

namespace cswbuild::contents {

/// Where packages' bytes come from.
enum class Source {
  venv,
  automatic,  ///< The venv, but a published wheel where the installed build cannot run on the base.
  wheels,     ///< A published wheel wherever there is one.
};

/// The wheels that are to be had.
struct WheelSupply {
  const resolver::Resolution& resolution;
  bool require_wheels = false;    ///< Whether, under `Source::wheels`, a package without one is an error.
  scanner::Edits verified_edits;  ///< Those that the installed RECORD does not show.
  std::function<fs::path(const resolver::PublishedFile&)> fetch;  ///< Entries keep it, and call it on many threads.
};

}  // namespace cswbuild::contents

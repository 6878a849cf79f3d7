#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "resolver/mirror/requirements_file.h"
#include "resolver/resolution.h"

namespace cswbuild::resolver {

enum class MirrorAction { fetched, kept, repacked, lacking, failed };

std::string_view action_name(MirrorAction action);

/// One wheel that the folder has, or should have.
struct MirroredWheel {
  std::string name;  ///< Of the package, normalised.
  std::string version;
  MirrorAction action = MirrorAction::lacking;
  std::string file;  ///< Empty where no wheel is known.
};

struct Mirror {
  fs::path folder;
  std::vector<MirroredWheel> wheels;  ///< Sorted by package.
  std::uint64_t fetched_bytes = 0;
  Findings findings;  ///< One for each wheel that is lacking or has failed, among others.
};

struct MirrorOptions {
  ResolveOptions resolve;  ///< Its `wheel_cache` is the folder to fill, which `claim_mirror_folder` has taken.
  std::vector<Pin> pins;
  std::vector<Pin> constraints;
  pyspec::Target base;
  bool repack = false;
  unsigned jobs = 1;
};

/// Fills the folder with the wheels of the venv's distributions and of the pins, for the interpreter and for the
/// base, and writes its index. A wheel that fails stops no other.
Mirror fill_mirror(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                   const MirrorOptions& options, Cache& cache, Memo& memo, const Connect& connect = make_transport);

}  // namespace cswbuild::resolver

#pragma once

#include "pipeline/rehearsal/rehearsal.h"
#include "pipeline/rehearsal/workers_view.h"

namespace cswbuild::pipeline {

/// Needs of one step that one finding tells of, since one hint mends them: a library's plug-ins in one folder, the
/// names of one file, or a download with the variables and the files that would take its place.
struct Lack {
  std::vector<const worker::Need*> needs;
  Level level = Level::note;

  [[nodiscard]] const std::string& step() const { return needs.front()->step; }

  /// Whether the step passes without it, in this machine's runs or in the image.
  [[nodiscard]] bool is_dispensable() const {
    return level == Level::note || needs.front()->weight == worker::Need::Weight::optional;
  }

  /// The first need of this kind, or null.
  [[nodiscard]] const worker::Need* need_of(worker::Use::Kind kind) const;
};

/// Whether `--add-needed` ships it: a library, a program, or a system's file that native code reads.
bool is_addable(const worker::Need& need);

/// Whether it is one of the libraries that native code loads from a folder.
bool is_plug_in(const worker::Need& need);

/// What the final draft still lacks of a rehearsal's needs, and how grave that is. It refers to the rehearsal.
std::vector<Lack> find_lacks(const Rehearsal& rehearsal, const base::Base& base, WorkersView& view);

}  // namespace cswbuild::pipeline

#pragma once

#include "export/sif/base.h"
#include "imagebuild/draft.h"

namespace cswbuild::exports {

// An image as one filesystem, in the form of a tar.

enum class Beneath { image, flat_sif, mounted_sif };

/// All but the base image's files, with the scripts that Apptainer runs. Sorted, and without bytecode.
Entries filesystem_entries(const imagebuild::Draft& draft, pyspec::MinorVersion python, Beneath beneath);

/// The start of the tar: what `entries` leave to be seen of a SIF base, or else of an OCI base.
void write_base_beneath(const Entries& entries, const base::Base& base, const std::optional<SifBase>& sif,
                        std::int64_t epoch, Cache& cache, const Sink& output);

void write_entries(const Entries& entries, const base::BaseFacts& base, std::int64_t epoch, Workspace& workspace,
                   const Sink& output);

}  // namespace cswbuild::exports

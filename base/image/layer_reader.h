#pragma once

#include "base/image/root_filesystem.h"
#include "support/archive/member.h"
#include "support/stream.h"

namespace cswbuild::base {

/// `number` counts from 1, as in `ImageFile::source`.
using VisitMember = std::function<void(std::size_t number, const ArchiveMember& member, Reader& body)>;

/// Goes through a layer, plain, gzip or zstd. It reads `blob` to the end, and writes nothing to disk.
void visit_members(Reader& blob, const VisitMember& visit);

/// Lays one member of the current layer over `tree`. `body` is read only if the member `is_worth_summary`.
void apply_member(const ArchiveMember& member, ImageFile::Source source, Reader& body, RootFilesystem& tree);

/// Lays the members of a layer over `tree`.
void apply_layer(Reader& blob, RootFilesystem& tree);

}  // namespace cswbuild::base

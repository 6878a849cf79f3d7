#include "base/image/layer_reader.h"

#include "base/image/file_summary.h"
#include "support/archive/tar_reader.h"

namespace cswbuild::base {

void visit_members(Reader& blob, const VisitMember& visit) {
  try {
    TarReader tar(blob);
    std::size_t number = 0;
    while (const auto member = tar.next()) {
      visit(++number, *member, tar);
    }
  } catch (const Error& error) {
    if (error.code() != Code::bad_archive) {
      throw;
    }
    throw Error(Failure::usage, error.within("it is no readable tar archive").what(),
                "name a base whose layers are tar archives: plain, gzip or zstd");
  }
}

void apply_member(const ArchiveMember& member, ImageFile::Source source, Reader& body, RootFilesystem& tree) {
  if (member.hard_link) {
    tree.add_hard_link(member.path, *member.hard_link);
    return;
  }
  ImageFile file{.kind = member.kind,
                 .attributes = {member.mode, member.uid, member.gid},
                 .link_target = member.link_target,
                 .source = source};
  if (member.kind == FileKind::regular) {
    file.summary = summarise_file(member.path, member.size, body);
  }
  tree.add(member.path, std::move(file));
}

void apply_layer(Reader& blob, RootFilesystem& tree) {
  const std::size_t layer = tree.add_layer();
  visit_members(blob, [&](std::size_t number, const ArchiveMember& member, Reader& body) {
    apply_member(member, {layer, number}, body, tree);
  });
}

}  // namespace cswbuild::base

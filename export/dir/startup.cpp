#include "export/dir/startup.h"

#include <fmt/core.h>

#include "contents/worker_report.h"
#include "support/shell.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

using contents::under_prefix;

constexpr std::string_view sitecustomize_source =
#include "embedded/dir/sitecustomize.py.inc"
    ;

constexpr std::string_view preloaded_files_source =
#include "embedded/dir/preloaded_files.py.inc"
    ;

constexpr std::string_view packed_imports_source =
#include "embedded/dir/packed_imports.py.inc"
    ;

/// The prefix in it is replaced by the snapshot's path, which has no quote.
std::string python_script(const std::string& usual_python, pyspec::MinorVersion version) {
  return fmt::format(R"(#!/bin/sh
startup='/{0}'
case ":$PYTHONPATH:" in *":$startup:"*) ;; *) export PYTHONPATH="$startup${{PYTHONPATH:+:$PYTHONPATH}}" ;; esac
for python in "$_CSWBUILD_PYTHON" {1} /usr/local/bin/python{2} /usr/bin/python{2}; do
  [ -x "$python" ] && break
done
exec "$python" "$@"
)",
                     under_prefix(startup_folder), shell_word(usual_python), version.text());
}

}  // namespace

Entries snapshot_startup(const SnapshotRecord& record, const std::vector<contents::Addition>& additions,
                         const std::string& usual_python) {
  const contents::PrefixLayout& layout = record.layout;
  Json variables = Json::object();
  for (const contents::Addition& addition : additions) {
    if (addition.kind == contents::Addition::Kind::variable) {
      variables[addition.name] = addition.value;
    }
  }
  // A JSON string, and a list or a map of them, is Python too.
  Entries entries{
      Entry::bytes(under_prefix(startup_folder) + "/sitecustomize.py",
                   fmt::format("{}\n\n{}\n\n{}\n\n{}\n\ntry:\n    start({}, {}, {})\nfinally:\n    {}",
                               contents::hook_functions(), preloaded_files_source, packed_imports_source,
                               sitecustomize_source, to_text(layout.site_folders), to_text(layout.own_python),
                               to_text(variables), contents::snapshot_report_line(!layout.own_python.empty())))};
  if (layout.own_python.empty()) {
    append(entries, {Entry::bytes(under_prefix("bin/python"), python_script(usual_python, layout.python), 0755),
                     Entry::symlink(under_prefix("bin/python3"), "python"),
                     Entry::symlink(under_prefix("bin/python" + layout.python.text()), "python")});
  }
  return entries;
}

}  // namespace cswbuild::exports

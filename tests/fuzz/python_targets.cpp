// What a venv holds.

#include <set>

#include "check/exports.h"
#include "contents/activation/harmless.h"
#include "contents/activation/pixi.h"
#include "contents/relocation.h"
#include "pyspec/bytecode.h"
#include "pyspec/metadata.h"
#include "pyspec/record.h"
#include "pyspec/requirement.h"
#include "pyspec/script.h"
#include "pyspec/source.h"
#include "pyspec/tags.h"
#include "scanner/conda_record.h"
#include "scanner/direct_url.h"
#include "scanner/editable.h"
#include "scanner/egg.h"
#include "scanner/pyvenv.h"
#include "support/text/text.h"
#include "targets.h"

namespace cswbuild::fuzz {
namespace {

pyspec::Target some_python() { return {.python = {3, 11}, .machine = "x86_64"}; }

void fuzz_python_source(std::string_view input) {
  for (const pyspec::SourceLine& line : pyspec::lines_of_code(input)) {
    check_law("a line has code", [&] { return !line.tokens.empty(); });
  }
}

void fuzz_record(std::string_view input) {
  const auto rows = pyspec::parse_record(input);
  for (const auto& row : rows) {
    pyspec::recorded_sha256(row);
  }
  check_law("rows read back", [&] { return pyspec::parse_record(pyspec::format_record(rows)) == rows; });
}

void fuzz_metadata(std::string_view input) {
  pyspec::parse_wheel_tags(input);
  pyspec::Metadata::parse(input);
}

void fuzz_entry_points(std::string_view input) {
  const auto entry_points = pyspec::parse_entry_points(input);
  expect_parsed(!entry_points.empty());
  for (const auto& entry_point : entry_points) {
    check_law("each has a launcher",
              [&] { return pyspec::parse_shebang(pyspec::launcher_script(entry_point, "/v/bin/python")).has_value(); });
  }
}

void fuzz_shebang(std::string_view input) {
  const auto shebang = pyspec::parse_shebang(input);
  expect_parsed(shebang.has_value());
  check_law("the body ends the script", [&] { return input.ends_with(shebang->body); });
}

void fuzz_version(std::string_view input) {
  const auto version = pyspec::Version::parse(input);
  expect_parsed(version.has_value());
  check_law("it reads back", [&] { return pyspec::Version::parse(version->text()) == version; });
}

void fuzz_specifier(std::string_view input) {
  const auto set = pyspec::SpecifierSet::parse(input);
  expect_parsed(set.has_value());
  check_law("it reads back", [&] {
    const auto again = pyspec::SpecifierSet::parse(set->text());
    return again && again->text() == set->text() && again->contains("1.2rc1+a") == set->contains("1.2rc1+a");
  });
}

void fuzz_marker(std::string_view input) {
  const auto marker = pyspec::Marker::parse(input);
  expect_parsed(marker.has_value());
  check_law("an extra that it does not name adds nothing", [&] {
    const auto named = marker->named_extras();
    return !named || named->contains("a") || !marker->holds(some_python(), "a") || marker->holds(some_python());
  });
  check_law("it reads back", [&] {
    const auto again = pyspec::Marker::parse(marker->text());
    return again && again->holds(some_python(), "a") == marker->holds(some_python(), "a");
  });
}

void fuzz_requirement(std::string_view input) {
  const auto requirement = pyspec::Requirement::parse(input);
  expect_parsed(requirement && requirement->applies(some_python()));
}

/// The lines are those of the package `a`.
void fuzz_extras(std::string_view input) {
  const auto parts = lines(input);
  const std::vector<std::string> all(parts.begin(), parts.end());
  std::set<const std::string*> visited;
  pyspec::walk_requirements({"a"}, {{"a", &all}}, some_python(), [&](auto& /*demand*/, auto& line, auto& /*parsed*/) {
    check_law("a line is visited once", [&] { return visited.insert(&line).second; });
  });
  expect_parsed(visited.size() > 1);
}

void fuzz_wheel_name(std::string_view input) {
  expect_parsed(pyspec::WheelName::parse(input).has_value());
  check_law("it is one part of a path", [&] { return input.find('/') == input.npos; });
}

/// The first byte chooses the Python.
void fuzz_marshal(std::string_view input) {
  expect_parsed(!input.empty());
  pyspec::PycHeader::parse(input);
  const pyspec::MinorVersion python{3, 8 + static_cast<unsigned char>(input.front()) % 7};
  const std::string code = pyspec::canonical_code(input.substr(1), "a.py", python);
  check_law("canonical code stays as it is", [&] { return pyspec::canonical_code(code, "a.py", python) == code; });
}

void fuzz_pyvenv(std::string_view input) {
  Memo memo;
  scanner::read_pyvenv(as_file("pyvenv.cfg", input).parent_path(), memo);
}

void fuzz_egg_requires(std::string_view input) { expect_parsed(!scanner::parse_egg_requirements(input).empty()); }

void fuzz_direct_url(std::string_view input) {
  const std::string text = scanner::format_direct_url(scanner::parse_direct_url(input));
  check_law("it reads back", [&] { return scanner::format_direct_url(scanner::parse_direct_url(text)) == text; });
}

void fuzz_editable_finder(std::string_view input) {
  std::size_t found = 0;
  for (const char* name : {"site/a.pth", "site/a.egg-link", "site/__editable___a_finder.py"}) {
    found += scanner::mentioned_paths({.root = "/v"}, {.path = name}, input).size();
  }
  expect_parsed(found > 0);
}

void fuzz_conda_record(std::string_view input) {
  const std::string text = scanner::format_conda_record(scanner::parse_conda_record(input, "site").package, {});
  check_law("it reads back", [&] { return scanner::parse_conda_record(text, "site").files.empty(); });
}

void fuzz_activation(std::string_view input) {
  contents::is_plainly_harmless("A", input);
  const std::vector<std::string> exported = check::exported_in_line(input);
  const std::set<std::string> expanded = contents::variables_expanded_in(input);
  expect_parsed(!exported.empty() || !expanded.empty());
  check_law("only names are found", [&] {
    return std::ranges::all_of(exported, contents::is_variable_name) &&
           std::ranges::all_of(expanded, contents::is_variable_name);
  });
  check_law("a path in its own place changes nothing",
            [&] { return contents::respelt(input, {.spellings = {"/a"}}, "/a") == input; });
}

void fuzz_pixi_manifest(std::string_view input) {
  const contents::PixiActivation activation = contents::parse_pixi_activation(input, "/p/pixi.toml", "e");
  check_law("variables that name each other make one step",
            [&] { return contents::pixi_steps({.variables = activation.variables}, "/p/pixi.toml").size() == 2; });
}

}  // namespace

std::vector<Target> python_targets() {
  return {
      {"record", fuzz_record, {"a.py,sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0\r\n\"b,\"\"c\",,\n"}},
      {"metadata", fuzz_metadata, {"Name: a\nVersion: 1\nRequires-Dist: b\nLicense: c\n d\nTag: py3-none-any\n\ne"}},
      {"entry-points", fuzz_entry_points, {"[console_scripts]\na = b.c:d.e [f]\n# g\n[gui_scripts]\nh=i:j\n"}},
      {"shebang", fuzz_shebang, {"#!/v/python -u\na\n", "#!/bin/sh\n'''exec' \"/a b/python\" \"$0\" \"$@\"\n' '''\na"}},
      {"python-source",
       fuzz_python_source,
       {"'''a'''\nif b(c,\n  rb'd\\''):  # e\n  f = f\"{g['h']}/{{i\" \\\n + 1\n"}},
      {"version", fuzz_version, {"1!2.0rc1.post2.dev3+cu.128", "v1.0-alpha_1"}},
      {"specifier", fuzz_specifier, {">=1.2,!=1.5.*, ~=1.2.0,<2a1", "===a"}},
      {"marker", fuzz_marker, {"(python_version < '3.11' or os_name not in \"nt\") and extra == 'a'"}},
      {"requirement", fuzz_requirement, {"a[b,c] (>=1,<2); os_name == 'posix'", "a @ https://a.example/a.whl"}},
      {"extras", fuzz_extras, {"a[b]\na[c,D]; extra == 'b'\ne; 'd' == extra or extra in 'c f'\ng; extra != ''"}},
      {"wheel-name", fuzz_wheel_name, {"a_b-2.1-1a-py2.py3-none-manylinux_2_17_x86_64.any.whl"}},
      {"marshal", fuzz_marshal, {}},
      {"pyvenv", fuzz_pyvenv, {"home = /usr/bin\nversion = 3.11.2\ninclude-system-site-packages = false\n"}},
      {"egg-requires", fuzz_egg_requires, {"a>=1\n\n[b:python_version<'3']\nc\n[:os_name=='nt']\nd\n"}},
      {"direct-url",
       fuzz_direct_url,
       {R"({"url":"https://u:p@a.example/a?b#c","vcs_info":{"vcs":"git","commit_id":"1"},"subdirectory":"d"})",
        R"({"url":"file:///a","dir_info":{"editable":true}})"}},
      {"conda-record",
       fuzz_conda_record,
       {R"({"name":"a","version":"1","channel":"https://a.example/t/k/c/noarch","subdir":"noarch","depends":["b >=1"],)"
        R"("files":["site/a"],"paths_data":{"paths":[{"_path":"site-packages/a","prefix_placeholder":"/p",)"
        R"("file_mode":"text","sha256":"00","size_in_bytes":1}]}})"}},
      {"activation", fuzz_activation, {"export A=\"${CONDA_PREFIX}/a\"\nif b; then\n  export C=/a D=$(e)\nfi\n. f\n"}},
      {"pixi-manifest",
       fuzz_pixi_manifest,
       {"environments.e = ['f']\n[activation]\nscripts = ['s']\n[feature.f.target.unix.activation.env]\nA = '$B'\nB = "
        "'${A}'\n"}},
      {"editable-finder", fuzz_editable_finder, {"../a\nimport b; b.f(\"/c\")\nMAPPING = {'a': '/b/\\x41\\'c'}\n"}},
  };
}

}  // namespace cswbuild::fuzz

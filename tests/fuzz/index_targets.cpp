// What an index serves, and the files that say how to reach one.

#include "bytes_access.h"
#include "resolver/index/page.h"
#include "resolver/mirror/requirements_file.h"
#include "resolver/settings/netrc.h"
#include "resolver/settings/pip.h"
#include "resolver/settings/uv.h"
#include "resolver/wheel.h"
#include "support/archive/gunzip.h"
#include "support/http/http.h"
#include "support/text/text.h"
#include "targets.h"

namespace cswbuild::fuzz {
namespace {

Url page_url() { return Url::parse("https://index.example/simple/a/"); }
bool any_file(std::string_view /*name*/) { return true; }

void fuzz_html_page(std::string_view input) { resolver::parse_html_page(input, page_url(), any_file); }
void fuzz_json_page(std::string_view input) { resolver::parse_json_page(input, page_url(), any_file); }
void fuzz_pip_conf(std::string_view input) { resolver::read_pip_settings({as_file("pip.conf", input)}); }
void fuzz_uv_toml(std::string_view input) { resolver::read_uv_settings(as_file("uv/uv.toml", input).parent_path()); }
void fuzz_pyproject(std::string_view input) {
  resolver::read_uv_settings(as_file("project/pyproject.toml", input).parent_path());
}
void fuzz_netrc(std::string_view input) { expect_parsed(resolver::find_netrc_login(input, "a.example").has_value()); }

/// Without slashes, `-r` cannot name a file outside the folder.
void fuzz_requirements_file(std::string_view input) {
  resolver::read_requirements({as_file("r.txt", replace_all(std::string(input), "/", "_"))});
}

void fuzz_zip(std::string_view input) {
  const Zip zip(bytes_access("a.zip", std::string(input)));
  for (const auto& member : zip.members()) {
    const std::size_t size = read_all(*zip.open(member), 16 * MiB, member.name).size();
    check_law("a member has its stated size", [&] { return size == member.size; });
  }
}

void fuzz_gzip(std::string_view input) {
  const auto source = open_bytes(std::string(input));
  const std::string bytes = read_all(*gunzipped(*source), 16 * MiB, "it");
  check_law("the source is read to its end", [&] { return read_some(*source, 1).empty(); });
  check_law("what is no gzip stays as it is", [&] { return input.starts_with("\x1f\x8b") || bytes == input; });
}

void fuzz_wheel(std::string_view input) {
  const resolver::Wheel wheel(bytes_access("a-1-py3-none-any.whl", std::string(input)));
  for (const auto& file : wheel.files()) {
    check_law("a file stays in its folder", [&] { return !contains("/" + file.path + "/", "/../"); });
  }
  wheel.check_contents();
}

void fuzz_url(std::string_view input) {
  const Url url = page_url().resolve(input);
  check_law("it keeps its origin", [&] { return Url::parse(url.text()).origin() == url.origin(); });
  check_law("encoding is undone", [&] { return percent_decode(percent_encode(input)) == input; });
}

void fuzz_content_range(std::string_view input) {
  const HttpResponse response{.status = 206, .headers = {{"content-range", std::string(input)}}};
  expect_parsed(response.content_range().has_value());
}

}  // namespace

std::vector<Target> index_targets() {
  return {
      {"html-page",
       fuzz_html_page,
       {R"(<!DOCTYPE html><meta name="pypi:repository-version" content="1.0"><base href="/b/"><!-- c -->)"
        R"(<a href='../a-1-py3-none-any.whl#sha256=00' data-requires-python="&gt;=3&#46;8" data-yanked>a</a>)"}},
      {"json-page",
       fuzz_json_page,
       {R"({"meta":{"api-version":"1.1"},"files":[{"filename":"a-1-py3-none-any.whl","url":"a-1-py3-none-any.whl",)"
        R"("hashes":{"sha256":"00"},"size":1,"yanked":"b","requires-python":null}]})"}},
      {"pip-conf", fuzz_pip_conf, {"[global]\nno-index = no\n; a\nfind_links:\n  ~/a\n  b\n[DEFAULT]\ncert=c\n"}},
      {"uv-toml",
       fuzz_uv_toml,
       {"offline = true\nfind-links = ['a']\npip.index-url = 'b'\n[[index]]\nname = 'c'\nurl = 'd'\n"
        "explicit = true\n[sources]\ne = [{index = 'c'}]\n",
        "a.'b' = \"\"\"\n\\u00e9\\\n \u00e9\"\"\"\"\n\"c\" = {d = 1979-05-27 07:32:00Z, # e\n f = [+inf,],}\n"}},
      {"pyproject",
       fuzz_pyproject,
       {"[project]\nname = 'a'\n[tool.uv]\nindex = [{name = 'b', url = 'c', default = true}]\n"
        "[tool.uv.sources]\nd = {index = 'b'}\n[tool.uv.workspace]\nmembers = ['e*']\n"}},
      {"netrc", fuzz_netrc, {"# a\nmacdef b\nc\n\nmachine a.example login u password \"p\\\" q\"\ndefault user v"}},
      {"requirements-file",
       fuzz_requirements_file,
       {"-r r.txt\na[b]==1; os_name == 'posix' \\\n --hash=sha256:" + std::string(64, '0') + " # c\n"}},
      {"gzip", fuzz_gzip, {"plain"}},
      {"zip", fuzz_zip, {}},
      {"wheel", fuzz_wheel, {}},
      {"content-range", fuzz_content_range, {"bytes 10-19/500"}},
      {"url", fuzz_url, {"https://u:p%40@[::1]:8443/a/../b?c=d#e", "//a.example/./b", "file:///a%20b", "../a"}},
  };
}

}  // namespace cswbuild::fuzz

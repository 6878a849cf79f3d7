#include "cluster/job/program.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "support/text/encoding.h"
#include "support/text/text.h"

namespace cswbuild::cluster {
namespace {

constexpr std::string_view job_start_source =
#include "embedded/job/python/start.py.inc"
    ;

constexpr auto job_modules = std::to_array<std::pair<std::string_view, std::string_view>>({
    {
        "flag",
#include "embedded/job/python/flag.py.inc"
    },
    {
        "client",
#include "embedded/job/python/client.py.inc"
    },
    {
        "debug_args",
#include "embedded/job/python/debug_args.py.inc"
    },
    {
        "recognise",
#include "embedded/job/python/recognise.py.inc"
    },
    {
        "look",
#include "embedded/job/python/look.py.inc"
    },
    {
        "hook",
#include "embedded/job/python/hook.py.inc"
    },
    {
        "link",
#include "embedded/job/python/link.py.inc"
    },
    {
        "delivery",
#include "embedded/job/python/delivery.py.inc"
    },
    {
        "batch",
#include "embedded/job/python/batch.py.inc"
    },
    {
        "loader",
#include "embedded/job/python/loader.py.inc"
    },
    {
        "volumes",
#include "embedded/job/python/volumes.py.inc"
    },
    {
        "reports",
#include "embedded/job/python/reports.py.inc"
    },
    {
        "job",
#include "embedded/job/python/job.py.inc"
    },
    {
        "parsers",
#include "embedded/job/python/parsers.py.inc"
    },
    {
        "manager",
#include "embedded/job/python/manager.py.inc"
    },
    {
        "adapter",
#include "embedded/job/python/adapter.py.inc"
    },
    {
        "startup",
#include "embedded/job/python/startup.py.inc"
    },
    {
        "answer",
#include "embedded/job/python/answer.py.inc"
    },
});

constexpr std::string_view program_opening = R"({"program": b")";

/// The inside of a Python literal, on one line and in ASCII: `site` reads a `.pth` file in the locale's encoding.
std::string python_escaped(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    text += plain ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return text;
}

}  // namespace

std::string program_expression(std::string_view statement, const fs::path& cswbuild) {
  std::string sources;
  for (const auto& [name, source] : job_modules) {
    sources += fmt::format(R"("{}": "{}", )", name, python_escaped(source));
  }
  return fmt::format(R"(exec("{}{}", {}{}", "sources": {{{}}}}}))", python_escaped(job_start_source),
                     python_escaped(statement), program_opening, python_escaped(cswbuild.native()), sources);
}

fs::path program_named_in(std::string_view text) {
  const auto parts = split_once(text, program_opening);
  std::string_view literal = parts ? parts->second.substr(0, parts->second.find('"')) : "";
  std::string path;
  while (const auto escape = split_once(literal, "\\x")) {
    const std::string_view digits = escape->second.substr(0, 2);
    path.append(escape->first).append(from_hex(digits).value_or(""));
    literal = escape->second.substr(digits.size());
  }
  return path.append(literal);
}

}  // namespace cswbuild::cluster

// Lets test_against_python.py ask pyspec what it asks Python. Each line of input is a question and its
// arguments, and gets one line of output. Fields are separated by tabs.

#include <fmt/core.h>

#include <functional>
#include <iostream>
#include <map>
#include <sstream>

#include "pyspec/bytecode.h"
#include "pyspec/requirement.h"
#include "pyspec/tags.h"
#include "support/error.h"
#include "support/held.h"
#include "support/text/encoding.h"

namespace cswbuild::pyspec {
namespace {

using Fields = std::vector<std::string>;

constexpr const char* invalid = "invalid";

std::string truth(bool value) { return value ? "True" : "False"; }

std::string joined(const Fields& items) {
  std::string text;
  for (const std::string& item : items) {
    text.append(text.empty() ? "" : ",").append(item);
  }
  return text;
}

// "3.13.1", then perhaps "x86_64 2.28", then perhaps "t" for a free-threaded build.
Target target_from(const std::string& text) {
  Target target;
  MinorVersion glibc;
  char dot = 0;
  std::istringstream words(text);
  words >> target.python.major >> dot >> target.python.minor >> dot >> target.python_patch;
  if (words >> target.machine >> glibc.major >> dot >> glibc.minor) {
    target.glibc = glibc;
  }
  target.free_threaded = text.ends_with(" t");
  return target;
}

std::string version(const Fields& fields) {
  const auto parsed = Version::parse(fields.at(0));
  return parsed ? parsed->text() : invalid;
}

std::string order(const Fields& fields) {
  const auto result = held(Version::parse(fields.at(0))) <=> held(Version::parse(fields.at(1)));
  return fmt::format("{} {}", truth(std::is_lt(result)), truth(std::is_eq(result)));
}

std::string specifier(const Fields& fields) {
  const auto parsed = SpecifierSet::parse(fields.at(0));
  return parsed ? truth(parsed->contains(fields.at(1))) : invalid;
}

std::string marker(const Fields& fields) {
  const auto parsed = Marker::parse(fields.at(0));
  return parsed ? truth(parsed->holds(target_from(fields.at(1)), fields.at(2))) : invalid;
}

std::string requirement(const Fields& fields) {
  const auto parsed = Requirement::parse(fields.at(0));
  return parsed ? fmt::format("{} [{}] {} @{} {}", parsed->name, joined(parsed->extras), parsed->specifier.text(),
                              parsed->url, truth(parsed->marker.has_value()))
                : invalid;
}

std::string wheel(const Fields& fields) {
  static std::map<std::string, SupportedTags> supported;
  const auto parsed = WheelName::parse(fields.at(0));
  if (!parsed) {
    return invalid;
  }
  const auto rank = supported.try_emplace(fields.at(1), target_from(fields.at(1))).first->second.rank(parsed->tags);
  return fmt::format("{} {} {} {}", parsed->name, parsed->version.text(), parsed->build,
                     rank ? std::to_string(*rank) : "None");
}

std::string source_hash(const Fields& fields) {
  const auto magic = static_cast<std::uint32_t>(std::stoul(fields.at(1)));
  return std::to_string(pyc_source_hash(held(from_hex(fields.at(0))), magic, target_from(fields.at(2)).python));
}

std::string canonical(const Fields& fields) {
  try {
    return to_hex(
        canonical_code(held(from_hex(fields.at(0))), held(from_hex(fields.at(1))), target_from(fields.at(2)).python));
  } catch (const Error& error) {
    return error.what();
  }
}

std::string answer(const std::string& line) {
  static const std::map<std::string, std::function<std::string(const Fields&)>> questions{
      {"version", version},         {"order", order}, {"specifier", specifier},     {"marker", marker},
      {"requirement", requirement}, {"wheel", wheel}, {"source-hash", source_hash}, {"canonical", canonical}};
  std::istringstream stream(line + "\t");
  Fields fields;
  for (std::string field; std::getline(stream, field, '\t');) {
    fields.push_back(field);
  }
  return questions.at(fields.front())({fields.begin() + 1, fields.end()});
}

}  // namespace
}  // namespace cswbuild::pyspec

int main() {
  std::ios::sync_with_stdio(false);
  try {
    for (std::string line; std::getline(std::cin, line);) {
      std::cout << cswbuild::pyspec::answer(line) << '\n';
    }
  } catch (const std::exception& error) {
    std::cerr << "malformed question: " << error.what() << '\n';
    return 2;
  }
}

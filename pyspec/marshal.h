#pragma once

#include <string>
#include <string_view>

#include "pyspec/object_graph.h"
#include "pyspec/target.h"

namespace cswbuild::pyspec {

constexpr std::size_t marshal_depth_limit = 2000;  ///< Python's own.
constexpr std::size_t marshal_object_limit = 8'000'000;

/// Set in a type's letter where later objects may refer to this one.
constexpr unsigned marshal_reference_flag = 0x80;

/// A module's code object, and all that it holds.
struct Module {
  ObjectGraph graph;
  ObjectGraph::Id code = 0;
};

/// Gives each code object the UTF-8 `filename`. The result points into both strings.
/// Takes only the types that the compiler makes, and throws for the rest.
Module read_marshalled(std::string_view marshalled, std::string_view filename, MinorVersion python);

/// Writes an object once and refers to it afterwards, and interns the strings that look like names.
std::string write_marshalled(const Module& module);

/// Whether marshal's short forms, of one byte a character, can hold this text.
bool is_ascii(std::string_view text);

}  // namespace cswbuild::pyspec

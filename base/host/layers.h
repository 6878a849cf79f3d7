#pragma once

#include <string_view>
#include <vector>

#include "base/base.h"
#include "base/host/built_in_paths.h"

namespace cswbuild::base {

/// A base made of this machine's files: the interpreter, its standard library, everyday tools, the shared libraries
/// that these and the venv's extensions load, and the `system_files`. An interpreter that is among the contents is not
/// in it.
std::vector<HostLayer> host_base_layers(const scanner::Interpreter& interpreter, const BuiltInPaths& built_in,
                                        const contents::Contents& contents, Memo& memo, unsigned jobs);

/// Whether `host_base_layers` gives this name to a layer. A package's layer may have the same name.
bool names_host_layer(std::string_view name);

/// The least that a worker has: the interpreter and its standard library with what they load, a shell, `env`, the
/// `system_files`, and the libraries that `unknown` is assumed to have. An environment's own interpreter is not in it.
Entries bare_base_entries(const scanner::Interpreter& interpreter, const BuiltInPaths& built_in, const Base& unknown,
                          Memo& memo, unsigned jobs);

/// The facts of the base that `host_base_layers` makes.
BaseFacts host_base_facts(const scanner::Interpreter& interpreter, Memo& memo);

}  // namespace cswbuild::base

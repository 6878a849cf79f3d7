#pragma once

#include <chrono>
#include <set>
#include <vector>

#include "resolver/options.h"
#include "scanner/interpreter.h"

namespace cswbuild::resolver {

constexpr const char* index_login_hint = "check the user name and password, in the index's URL or in `~/.netrc`";

/// A place that publishes packages, and how to connect to it.
struct Index {
  enum class Layout {
    simple,  ///< A page for each project.
    links,   ///< One page or folder for all, as pip's `find-links` names.
  };

  Url url;  ///< With its login, if the URL or netrc gives one.
  Layout layout = Layout::simple;
  HttpOptions http;
  std::set<std::string> pinned;  ///< Packages that come from here, and are put to no index that lacks the pin.
  bool only_pinned = false;
  std::chrono::milliseconds timeout = std::chrono::seconds(15);  ///< For a page. The default is pip's.
  std::set<int> absent_statuses;                                 ///< Those that mean "not here", as 404 does.
  bool denial_ends_search = false;                               ///< After a 403 uv asks no other index, and pip does.
};

struct IndexChoice {
  std::vector<Index> indexes;  ///< In the order to ask them: the most private first.

  /// Why an index that should be asked is missing. With any, no package can be called unpublished.
  Findings findings;
};

/// The indexes that the options, pip's and uv's settings and pip's default add up to.
/// A malformed option is an error; a malformed setting of pip's or uv's is a finding.
IndexChoice choose_indexes(const scanner::Environment& environment, const scanner::Interpreter& interpreter,
                           const ResolveOptions& options, Memo& memo);

/// The index's transport. An error about a certificate has the hint that suits an index.
Transport connect_to(const Index& index, const Connect& connect = make_transport);

}  // namespace cswbuild::resolver

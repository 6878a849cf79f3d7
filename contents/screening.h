#pragma once

#include <set>
#include <string>
#include <vector>

#include "contents/secrets.h"
#include "support/finding.h"

namespace cswbuild::contents {

// Whatever no package's record vouches for passes through `screen` on its way into an image.

/// The files that ship although they hold credentials, by absolute paths with no link in them.
using AllowedSecrets = std::set<std::string>;

/// A file that is to ship, and that may hold a credential.
struct Suspect {
  /// How it came to ship, which decides whether doing without it is an error.
  enum class Role : std::uint8_t {
    found,            ///< It lies in the venv or among code.
    in_added_folder,  ///< It is data, unless it is plainly a store of logins.
    named,            ///< The user asked for this very file.
    program,          ///< An added program, or what that brings along.
  };

  const Entry* entry = nullptr;
  std::string host_path;
  std::string package;
  Role role = Role::found;
};

struct Screening {
  std::set<std::string> withheld;  ///< The paths of the entries that must not ship.
  Findings findings;

  /// Removes those entries, and the links that lead to them.
  void apply_to(Entries& entries) const;
};

/// Judges each suspect by its name and by its bytes. It opens none that `memo` has judged before.
Screening screen(const std::vector<Suspect>& suspects, const AllowedSecrets& allowed, Memo& memo, unsigned jobs);

/// The warning for a store of logins that this user may not even read.
Finding unreadable_login(std::string_view host_path);

}  // namespace cswbuild::contents

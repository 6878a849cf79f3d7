#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cswbuild::inline support {

// The one test for credentials, which serves files, variables, URLs and messages. It knows a credential by the shape
// that its issuer gives it, by its place in a URL, or by the name that it is assigned to.

/// What to do about a credential that does not ship. The variables of a job's shell do not reach its workers.
constexpr const char* credential_advice =
    "if the workers need a credential, have them read it from a file in a folder that the job mounts";

/// How much it takes for some text to count as a credential.
enum class Suspicion : std::uint8_t {
  low,    ///< Only an issuer's token counts. Compiled code holds test keys, and names that stand beside any string.
  usual,  ///< A value must look real, since code and documents are full of examples.
  high,   ///< Any value in a credential's place counts. This suits a setting or a command line, which has no examples.
};

/// Where a text holds a credential.
struct FoundCredential {
  std::size_t start = 0;
  std::size_t size = 0;
  std::string_view kind;  ///< For messages: "a Hugging Face token".
};

/// A credential is recognised by no more than this many bytes on each side of its start, so a long text can be searched
/// in pieces that overlap.
constexpr std::size_t credential_reach = 2048;

/// In order, and without overlaps. The text may be binary. The time is linear in its size.
std::vector<FoundCredential> find_credentials(std::string_view text, Suspicion suspicion = Suspicion::usual);

/// `text` with `****` in the place of each credential.
std::string without_credentials(std::string_view text, Suspicion suspicion = Suspicion::high);

}  // namespace cswbuild::inline support

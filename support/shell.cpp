#include "support/shell.h"

#include "support/http/url.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

std::string in_single_quotes(std::string_view word) { return "'" + replace_all(word, "'", R"('\'')") + "'"; }

}  // namespace

std::string shell_word(std::string_view word) {
  const bool expands_tilde = word.starts_with('~') || contains(word, "=~") || contains(word, ":~");
  // No shell gives a meaning to a byte beyond ASCII. Such a word needs no quotes, and so also works in `$variable`.
  std::string ascii(word);
  std::erase_if(ascii, [](unsigned char c) { return c >= 0x80; });
  return word.empty() || expands_tilde || percent_encode(ascii, "/+@,:=") != ascii ? in_single_quotes(word)
                                                                                   : std::string(word);
}

std::string shell_line(const Command& command) {
  std::string line;
  for (const std::string& word : command) {
    if (line.empty()) {
      line = contains(word, "=") ? in_single_quotes(word) : shell_word(word);  // Else it would be an assignment.
    } else {
      line += " " + shell_word(word);
    }
  }
  return line;
}

}  // namespace cswbuild::inline support

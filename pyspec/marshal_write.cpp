#include <algorithm>

#include "pyspec/lexing.h"
#include "pyspec/marshal.h"
#include "support/archive/little_endian.h"

namespace cswbuild::pyspec {
namespace {

constexpr bool can_be_referred_to(ObjectKind kind) {
  using enum ObjectKind;
  return kind != none && kind != yes && kind != no && kind != ellipsis && kind != fields;
}

bool looks_like_a_name(std::string_view text) {
  static constexpr auto allowed = [] {
    std::array<bool, 256> table{};
    for (unsigned char c = 0; c < 0x80; ++c) {
      table.at(c) = is_alphanumeric(static_cast<char>(c)) || c == '_';
    }
    return table;
  }();
  return std::ranges::all_of(text, [](unsigned char c) { return allowed[c]; });
}

class MarshalWriter {
 public:
  using Id = ObjectGraph::Id;

  // Members have lower ids than their containers, so one pass downwards counts what the module reaches.
  explicit MarshalWriter(const Module& module) : graph_(module.graph), states_(module.code + 1) {
    std::size_t most_bytes = 0;
    states_[module.code].uses = 1;
    for (Id id = module.code + 1; id-- > 0;) {
      if (states_[id].uses > 0) {
        most_bytes += 5 * (graph_[id].member_count + 1) + graph_[id].bytes.size();
        for (const Id member : graph_.members(graph_[id])) {
          ++states_[member].uses;
        }
      }
    }
    output_.reserve(most_bytes);
  }

  void write(Id id) {
    State& state = states_[id];
    if (state.index != unwritten) {
      output_ += 'r';
      append_uint32(output_, state.index);
      return;
    }
    const ObjectGraph::Object& object = graph_[id];
    const bool shared = state.uses > 1 && can_be_referred_to(object.kind);
    if (shared) {
      state.index = next_index_++;
    }
    write_prefix(object, shared ? marshal_reference_flag : 0);
    output_ += object.bytes;
    for (const Id member : graph_.members(object)) {
      write(member);
    }
  }

  std::string finish() && { return std::move(output_); }

 private:
  static constexpr std::uint32_t unwritten = ~std::uint32_t{0};
  static constexpr std::size_t short_limit = 255;

  struct State {
    std::uint32_t uses = 0;
    std::uint32_t index = unwritten;
  };

  void write_prefix(const ObjectGraph::Object& object, unsigned flag) {
    const auto letter = static_cast<char>(object.kind);
    const std::size_t size = object.bytes.size() + object.member_count;
    if (object.kind == ObjectKind::text && looks_like_a_name(object.bytes)) {
      write_sized(size <= short_limit ? 'Z' : 'A', flag, size);
    } else if (object.kind == ObjectKind::text && is_ascii(object.bytes)) {
      write_sized(size <= short_limit ? 'z' : 'a', flag, size);
    } else if (object.kind == ObjectKind::tuple) {
      write_sized(size <= short_limit ? ')' : '(', flag, size);
    } else if (object.kind == ObjectKind::text || object.kind == ObjectKind::bytes ||
               object.kind == ObjectKind::frozenset) {
      write_sized(letter, flag, size);
    } else if (object.kind != ObjectKind::fields) {
      write_type(letter, flag);
    }
  }

  void write_type(char letter, unsigned flag) { output_ += static_cast<char>(static_cast<unsigned>(letter) | flag); }

  void write_sized(char letter, unsigned flag, std::size_t size) {
    write_type(letter, flag);
    if (letter == 'Z' || letter == 'z' || letter == ')') {
      output_ += static_cast<char>(size);
    } else {
      append_uint32(output_, size);
    }
  }

  const ObjectGraph& graph_;
  std::vector<State> states_;
  std::uint32_t next_index_ = 0;
  std::string output_;
};

}  // namespace

std::string write_marshalled(const Module& module) {
  MarshalWriter writer(module);
  writer.write(module.code);
  return std::move(writer).finish();
}

}  // namespace cswbuild::pyspec

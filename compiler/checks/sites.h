// A function's accesses, each taken apart into the object that it belongs to and a position within it.
#pragma once

#include "compiler/ir/llvm.h"
#include "compiler/verifier/accesses.h"

namespace cheri_jni::compiler {

// An object's bounds, as the code holds them.
struct View {
  Value* root;
  Value* start;  // A word.
  Value* base;
  std::array<Value*, abi::kPermissionCount> lengths;
  Instruction* decode;  // Null for a global or a local, whose lengths are constants.

  [[nodiscard]] Value* length(abi::Permission permission) const { return lengths[static_cast<unsigned>(permission)]; }
};

struct Site {
  enum class Kind : std::uint8_t { kChecked, kProbe, kProbed };

  Access access;
  Kind kind = Kind::kChecked;

  // The pointer comes from `root` by arithmetic alone, so it is held to that object's bounds.
  Value* root = nullptr;

  // It equals anchor + bias + the sum of index * scale + constant. The anchor is the root, a phi or a select.
  Value* anchor = nullptr;
  std::int64_t bias = 0;  // Chosen so that a structure's first check has no constant.
  SmallVector<std::pair<Value*, std::uint64_t>, 2> indices;
  std::int64_t constant = 0;

  const View* view = nullptr;
  Value* offset = nullptr;  // From the object's start, without `constant`.
  SmallVector<Instruction*, 3>
      addressing;  // What the access's own instruction can compute, if it is in the same block.

  [[nodiscard]] Instruction* instruction() const { return access.instruction(); }

  // Zero if it is not a small constant.
  [[nodiscard]] std::int64_t fixed_size() const;
  [[nodiscard]] std::int64_t end() const { return constant + fixed_size(); }
};

// In reverse post-order, so a site comes after all that dominate it. Removes the kProbed markers.
std::vector<Site> collect_sites(Function& function);

}  // namespace cheri_jni::compiler

// Arithmetic on 64-bit words, in a form that can be compared whichever way it was spelled.
#pragma once

#include "compiler/ir/llvm.h"

namespace cheri_jni::compiler {

// A value, or with `second` set, the product of two.
using Term = std::pair<const Value*, const Value*>;
using Terms = std::map<Term, std::uint64_t>;

// A constant plus multiples of terms, modulo 2^64.
struct Linear {
  Terms terms;
  std::uint64_t constant = 0;

  void add(const Linear& other, std::uint64_t times = 1);

  // Whether it lies from 0 to `last`, whatever its terms are.
  [[nodiscard]] bool always_within(std::uint64_t last) const;
};

class LinearForms {
 public:
  // Looks through add, sub, mul and shl.
  const Linear& of(const Value* word);
  Linear product(const Value* left, const Value* right);

 private:
  std::map<const Value*, Linear> known_;
};

// No value of this integer, or of any element of this vector, is greater as an unsigned number.
std::uint64_t greatest_value(const Value* value, unsigned depth = 0);

}  // namespace cheri_jni::compiler

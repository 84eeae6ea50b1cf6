#include "compiler/verifier/linear.h"

namespace cheri_jni::compiler {

void Linear::add(const Linear& other, std::uint64_t times) {
  constant += other.constant * times;
  for (const auto& [term, multiple] : other.terms) {
    terms[term] += multiple * times;
    if (terms[term] == 0) {
      terms.erase(term);
    }
  }
}

bool Linear::always_within(std::uint64_t last) const {
  std::uint64_t greatest = constant;
  for (const auto& [term, multiple] : terms) {
    greatest =
        SaturatingMultiplyAdd(term.second != nullptr ? UINT64_MAX : greatest_value(term.first), multiple, greatest);
  }
  return greatest <= last && greatest != UINT64_MAX;
}

const Linear& LinearForms::of(const Value* word) {
  if (const auto found = known_.find(word); found != known_.end()) {
    return found->second;
  }
  Linear form;
  const Value* left = nullptr;
  const Value* right = nullptr;
  std::uint64_t amount = 0;
  if (const auto* number = dyn_cast<ConstantInt>(word)) {
    form.constant = number->getZExtValue();
  } else if (match(word, m_Add(m_Value(left), m_Value(right)))) {
    form = of(left);
    form.add(of(right));
  } else if (match(word, m_Sub(m_Value(left), m_Value(right)))) {
    form = of(left);
    form.add(of(right), -1);
  } else if (match(word, m_Mul(m_Value(left), m_Value(right)))) {
    form = product(left, right);
  } else if (match(word, m_Shl(m_Value(left), m_ConstantInt(amount))) && amount < 64) {
    form.add(of(left), std::uint64_t{1} << amount);
  } else {
    form.terms[{word, nullptr}] = 1;
  }
  return known_[word] = std::move(form);
}

Linear LinearForms::product(const Value* left, const Value* right) {
  Linear form;
  if (of(right).terms.empty()) {
    form.add(of(left), of(right).constant);
  } else if (of(left).terms.empty()) {
    form.add(of(right), of(left).constant);
  } else {
    form.terms[{left, right}] = 1;
  }
  return form;
}

std::uint64_t greatest_value(const Value* value, unsigned depth) {
  constexpr unsigned kDeepest = 5;
  const unsigned bits = value->getType()->getScalarSizeInBits();
  const std::uint64_t of_type = maxUIntN(std::min(bits, 64U));
  if (const auto* number = dyn_cast<ConstantInt>(value)) {
    return number->getLimitedValue();
  }
  if (isa<ConstantAggregateZero>(value)) {
    return 0;
  }
  if (const auto* vector = dyn_cast<ConstantDataVector>(value)) {
    std::uint64_t greatest = 0;
    for (unsigned index = 0; index < vector->getNumElements(); ++index) {
      greatest = std::max(greatest, vector->getElementAsInteger(index));
    }
    return greatest;
  }
  if (depth == kDeepest) {
    return of_type;
  }
  const auto below = [&](const Value* operand) { return greatest_value(operand, depth + 1); };
  const Value* left = nullptr;
  const Value* right = nullptr;
  const APInt* number = nullptr;
  if (match(value, m_ZExt(m_Value(left))) || match(value, m_Trunc(m_Value(left)))) {
    return std::min(of_type, below(left));
  }
  if (match(value, m_And(m_Value(left), m_Value(right)))) {
    return std::min(below(left), below(right));
  }
  if (match(value, m_URem(m_Value(), m_APInt(number))) && !number->isZero()) {
    return (*number - 1).getLimitedValue();
  }
  if (bits <= 64 && match(value, m_LShr(m_Value(left), m_APInt(number))) && number->ult(bits)) {
    return below(left) >> number->getZExtValue();
  }
  if (match(value, m_Xor(m_Value(left), m_Value(right))) || match(value, m_Or(m_Value(left), m_Value(right)))) {
    return maskTrailingOnes<std::uint64_t>(llvm::bit_width(below(left) | below(right)));
  }
  return of_type;
}

}  // namespace cheri_jni::compiler

#include "libcheri-jni/untrusted.h"

#include <array>

namespace cheri_jni {

int index_without_a_range(const std::array<int, 4>& table, GuestInteger<int> index) {
  static_cast<void>(table[index]);  // expected-error {{no viable overloaded operator[]}}
  static_cast<void>(index + 1);     // expected-error {{invalid operands}}
  return table[index.index_below(table.size()).value_or(0)];
}

void follow_a_pointer(GuestPointer pointer) {
  static_cast<void>(*pointer);                     // expected-error {{indirection requires pointer operand}}
  static_cast<void>(static_cast<char*>(pointer));  // expected-error {{cannot cast}}
}

}  // namespace cheri_jni

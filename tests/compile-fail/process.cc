#include "libcheri-jni/binary/process/channel.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::binary::process {

std::byte look_at_lent_bytes_in_place(const SharedMemory& memory) {
  static_cast<void>(memory.bytes[0]);                     // expected-error {{does not provide a subscript operator}}
  static_cast<void>(std::span<std::byte>(memory.bytes));  // expected-error {{no matching conversion}}
  std::byte copy{};
  memory.bytes.copy_to({&copy, 1});
  return copy;
}

int index_with_a_shared_word(const std::array<int, 4>& table, Shared<cheri_jni_trace> trace) {
  static_cast<void>(trace.depth);  // expected-error {{no member named 'depth'}}
  const Shared<std::uint32_t> depth = trace.member(&cheri_jni_trace::depth);
  static_cast<void>(table[depth]);         // expected-error {{no viable overloaded operator[]}}
  static_cast<void>(table[depth.load()]);  // expected-error {{no viable overloaded operator[]}}
  return table[depth.load().index_below(table.size()).value_or(0)];
}

void use_a_message(const Message& message, const SharedRegion& region, std::span<std::byte> to) {
  static_cast<void>(to.first(message.integer(1)));               // expected-error {{no matching member function}}
  static_cast<void>(region.find(message.pointer(0), 8).size());  // expected-error {{no member named 'size'}}
  const std::size_t size = message.integer(1).between(0, to.size()).value_or(0);
  if (const std::optional<SharedBytes> bytes = region.find(message.pointer(0), size)) {
    bytes->copy_to(to.first(size));
  }
}

}  // namespace cheri_jni::binary::process

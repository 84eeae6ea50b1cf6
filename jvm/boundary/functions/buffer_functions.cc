// JNI's functions on direct buffers.
#include <limits>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/boundary/resources/region_loans.h"
#include "jvm/jdk/direct_buffer.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::boundary {
namespace {

Word new_direct_byte_buffer(Call& call, GuestPointer pointer, GuestInteger<jlong> given) {
  const std::optional<jlong> capacity = given.between(0, std::numeric_limits<jint>::max());
  if (!capacity) {
    throw_java(call.java(), "java/lang/IllegalArgumentException",
               text("NewDirectByteBuffer was given a capacity of ", given, ", which no buffer can have"));
  }
  const auto size = static_cast<std::size_t>(*capacity);
  if (size != 0 && pointer.is_null()) {
    fail(Reason::kNullPointer, "the address is null");
  }
  Exports& exports = *call.context().table().exports;
  const SharedMemory memory = share_memory(call, pointer, size, exports.kept_memory());
  const bool is_in_region = call.context().instance.borrowed_buffers() != nullptr;
  const bool had_exception = call.attachment.may_have_exception();
  jobject buffer = exports.wrap(call.java(), memory, is_in_region).release();
  call.attachment.expect_exception(had_exception);
  return call.seal(buffer, {.instance_of = Exports::buffer_class()});
}

std::optional<jdk::DirectBuffer> as_direct_buffer(Call& call, const Object& object) {
  return object ? jdk::DirectBuffer::of(call.jni(), object.get()) : std::nullopt;
}

Word get_direct_buffer_address(Call& call, Untrusted<jobject> handle) {
  const Object object = call.unseal_or_null(handle);
  const std::optional<jdk::DirectBuffer> buffer = as_direct_buffer(call, object);
  if (!buffer || buffer->address() == 0) {
    return 0;
  }
  ResourceTable& table = call.context().table();
  binary::BorrowedBuffers* const borrower = call.context().instance.borrowed_buffers();
  if (const std::optional<Word> address = borrower != nullptr ? find_in_region(*borrower, *buffer) : std::nullopt) {
    return *address;
  }
  BufferLoans::Lent lent = table.buffers.find(call.jni(), *buffer);
  if (!lent.in_transit) {
    if (const std::optional<Exports::Source> source = Exports::source_of(call.jni(), *buffer)) {
      if (source->identity == table.exports->identity()) {
        return source->pointer;
      }
      // A pointer of another instance's, or of an earlier life's, must not come to name something here.
      if (buffer->size() == 0) {
        return 0;
      }
    }
    if (borrower != nullptr) {
      return lend_to_instance(call.java(), *borrower, *buffer, call.context().quota, call.references.epoch());
    }
    // Lending follows none of the sandbox's pointers, so it needs no array held.
    Guest& guest = call.guest();
    lent = table.buffers.lend(call.java(), guest, *buffer, call.references.epoch());
  }
  call.extras().loan_in_transit = std::move(lent.in_transit);
  return lent.pointer;
}

jlong get_direct_buffer_capacity(Call& call, Untrusted<jobject> handle) {
  const Object object = call.unseal_or_null(handle);
  const std::optional<jdk::DirectBuffer> buffer = as_direct_buffer(call, object);
  return buffer ? static_cast<jlong>(buffer->size() / buffer->element().size) : -1;
}

}  // namespace

void add_buffer_functions(FunctionTable& table) {
  table.add<new_direct_byte_buffer>(CHERI_JNI_SLOT(NewDirectByteBuffer));
  table.add<get_direct_buffer_address>(CHERI_JNI_SLOT(GetDirectBufferAddress));
  table.add<get_direct_buffer_capacity>(CHERI_JNI_SLOT(GetDirectBufferCapacity));
}

}  // namespace cheri_jni::boundary

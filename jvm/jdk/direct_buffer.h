// Reading a java.nio direct buffer's private state: where its memory is, and whether that is still there.
#pragma once

#include <jni.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "jvm/jdk/direct_memory.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::jdk {

struct BufferElement {
  const char* name;  // As "int".
  std::uint8_t size;
};

// Valid for as long as the reference that it was made from.
class DirectBuffer {
 public:
  static void prepare(JNIEnv* env);

  // Gives nothing for any other object. Runs no Java code, and nor do the accessors.
  static std::optional<DirectBuffer> of(JNIEnv* env, jobject object);

  [[nodiscard]] jobject object() const { return object_; }
  [[nodiscard]] std::uintptr_t address() const { return address_; }
  [[nodiscard]] std::size_t size() const { return size_; }  // In bytes.
  [[nodiscard]] BufferElement element() const { return element_; }
  [[nodiscard]] bool is_writable() const { return is_writable_; }

  // What the buffer and all its slices and views keep alive: the buffer that they came from, or an export's token.
  [[nodiscard]] LocalReference attachment(JNIEnv* env) const;

  // As NewDirectByteBuffer, with an attachment. Throws JavaThrew.
  static LocalReference make(JNIEnv* env, void* address, jint capacity, jobject attachment);

  // The capacity of the buffer whose cleaner frees this one's memory, if that starts at `start`.
  [[nodiscard]] std::optional<std::size_t> owners_size(JNIEnv* env, std::uintptr_t start) const;

  // Throws Fault if Java has freed the memory, or could free it unseen. Otherwise gives what keeps it mapped, or null
  // if the JDK did not allocate it: it is then as safe as the Java code that made the buffer. May run Java code.
  [[nodiscard]] std::shared_ptr<DirectMemory> secure(JNIEnv* env) const;

 private:
  DirectBuffer() = default;
  void check_owner(JNIEnv* env, bool is_tracked) const;

  jobject object_ = nullptr;
  jfieldID attachment_field_ = nullptr;
  std::uintptr_t address_ = 0;
  std::size_t size_ = 0;
  BufferElement element_{"byte", 1};
  bool is_writable_ = false;
};

}  // namespace cheri_jni::jdk

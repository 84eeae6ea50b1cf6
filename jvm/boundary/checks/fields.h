// Reading and writing a field that has passed the checks in members.h, and what writing takes besides.
#pragma once

#include <jni.h>

#include <mutex>

#include "jvm/boundary/checks/members.h"

namespace cheri_jni::boundary {

using UsableField = UsableMember<jfieldID>;

// Gives a number, or a new handle.
Word read_field(Call& call, const UsableField& field);

// A field that the JVM and the JDK do not count on staying as it is. Valid while `usable` is.
class WritableField {
 public:
  WritableField(Call& call, const UsableField& usable);

  const UsableField& field;
};

// A value that the field can hold.
class FieldValue {
 public:
  FieldValue(Call& call, const WritableField& writable, Untrusted<jvalue> word);
  [[gnu::always_inline]] ~FieldValue() = default;

  [[nodiscard]] const UsableField& field() const { return field_; }
  [[nodiscard]] jvalue get() const { return value_; }

 private:
  const UsableField& field_;
  const Object object_;  // Keeps a reference valid.
  jvalue value_;
  std::unique_lock<std::mutex> lock_;
};

void write_field(Call& call, const FieldValue& checked);

}  // namespace cheri_jni::boundary

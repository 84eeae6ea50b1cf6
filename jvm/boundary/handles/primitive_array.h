// An object that is known to be a primitive array, and a range that is known to lie within an array or a string.
#pragma once

#include <jni.h>

#include <optional>

#include "jvm/boundary/handles/object.h"

namespace cheri_jni::boundary {

class Range {
 public:
  static std::optional<Range> within(jsize length, GuestInteger<jsize> start, GuestInteger<jsize> count) {
    const std::optional<jsize> first = start.between(0, length);
    const std::optional<jsize> number = first ? count.between(0, length - *first) : std::nullopt;
    return number ? std::optional(Range(*first, *number)) : std::nullopt;
  }
  static Range whole(jsize length) { return {0, length}; }

  const jsize start;
  const jsize count;

 private:
  Range(jsize first, jsize number) : start(first), count(number) {}
};

// Valid while its Object is. The constructors are the checks, and throw Fault.
class PrimitiveArray {
 public:
  // HotSpot does not check the <Type> in a function's name: it copies bytes. These say when that is safe.
  enum class Elements : bool { kOfSameSize, kNoSmaller };

  // Of any element type.
  [[gnu::always_inline]] explicit PrimitiveArray(const Object& array) : PrimitiveArray(array, any_element(array)) {}

  // For a function with `named` in its name.
  [[gnu::always_inline]] PrimitiveArray(const Object& array, Type named, Elements rule)
      : PrimitiveArray(array, array.is(array_of(named)) ? named : other_element(array, named, rule)) {}

  [[nodiscard]] jarray get() const { return static_cast<jarray>(object.get()); }

  // In bytes.
  [[nodiscard]] std::size_t size() const { return size_as(element); }
  [[nodiscard]] std::size_t size_as(Type named) const {
    return static_cast<std::size_t>(length) * facts_of(named).size;
  }

  const Object& object;
  const Type element;
  const jsize length;

 private:
  [[gnu::always_inline]] PrimitiveArray(const Object& array, Type checked)
      : object(array), element(checked), length(array.array_length()) {}

  [[gnu::always_inline]] static Type any_element(const Object& array) {
    const ObjectKind kind = array.array_kind();
    if (!is_primitive_array(kind)) {
      array.fail_as_not("a primitive array");
    }
    return element_of(kind);
  }

  [[gnu::noinline]] static Type other_element(const Object& array, Type named, Elements rule) {
    const std::size_t needed = facts_of(named).size;
    for (const Type other : {Type::kBoolean, Type::kByte, Type::kChar, Type::kShort, Type::kInt, Type::kLong,
                             Type::kFloat, Type::kDouble}) {
      const std::size_t size = facts_of(other).size;
      if ((rule == Elements::kOfSameSize ? size == needed : size >= needed) && array.is(array_of(other))) {
        return other;
      }
    }
    array.fail_as_not(text(facts_of(named).name, "[]"));
  }
};

}  // namespace cheri_jni::boundary

// JNI's functions on strings. A sandbox only ever gets a read-only copy of one.
#include <algorithm>

#include "jvm/boundary/borrow/copy_loans.h"
#include "jvm/boundary/call/call.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/boundary/handles/primitive_array.h"
#include "jvm/jdk/modified_utf8.h"

namespace cheri_jni::boundary {
namespace {

Word new_string(Call& call, GuestPointer from, GuestInteger<jsize> given_length) {
  const jsize length = check_length(call, given_length);
  const auto characters = read_sequence<std::u16string>(call, from, length);
  return call.seal_made(characters.size() * sizeof(jchar), {.kind = ObjectKind::kString}, [&](JNIEnv* env) {
    return env->NewString(reinterpret_cast<const jchar*>(characters.data()), length);
  });
}

Word new_string_utf(Call& call, GuestPointer from) {
  if (from.is_null()) {
    return 0;
  }
  const std::string bytes = read_text(call, from, "the string");
  return call.seal_made(bytes.size(), {.kind = ObjectKind::kString},
                        [&](JNIEnv* env) { return env->NewStringUTF(bytes.c_str()); });
}

jsize get_string_length(Call& call, Untrusted<jobject> handle) {
  return call.jni()->GetStringLength(call.unseal(handle).as_string());
}

jsize get_string_utf_length(Call& call, Untrusted<jobject> handle) {
  return call.jni()->GetStringUTFLength(call.unseal(handle).as_string());
}

template <typename Consumer>
void for_each_piece(JNIEnv* env, jstring string, const Range& range, const Consumer& consume) {
  char16_t piece[2048];
  for (jsize done = 0; done < range.count;) {
    const jsize step = std::min<jsize>(range.count - done, std::size(piece));
    env->GetStringRegion(string, range.start + done, step, reinterpret_cast<jchar*>(piece));
    consume(std::u16string_view(piece, step));
    done += step;
  }
}

std::string encode_region(JNIEnv* env, jstring string, const Range& range) {
  std::string bytes;
  bytes.reserve(range.count);
  for_each_piece(env, string, range, [&](std::u16string_view piece) { append_modified_utf8(bytes, piece); });
  return bytes;
}

Word get_string_utf_length_as_long(Call& call, Untrusted<jobject> handle) {
  const Object object = call.unseal(handle);
  jstring string = object.as_string();
  Word length = 0;
  std::string bytes;
  for_each_piece(call.jni(), string, Range::whole(call.jni()->GetStringLength(string)), [&](std::u16string_view piece) {
    bytes.clear();
    append_modified_utf8(bytes, piece);
    length += bytes.size();
  });
  return length;
}

void get_string_region(Call& call, Untrusted<jobject> handle, GuestInteger<jsize> start, GuestInteger<jsize> count,
                       GuestPointer to) {
  const Object object = call.unseal(handle);
  if (const std::optional<Range> range = check_range(call, object.as_string(), start, count)) {
    for_each_piece(call.jni(), object.as_string(), *range, [&](std::u16string_view piece) {
      call.guest().write(to, std::as_bytes(std::span(piece)));
      to = advance(to, piece.size() * sizeof(jchar));
    });
  }
}

// HotSpot adds a NUL, and libraries count on it.
void get_string_utf_region(Call& call, Untrusted<jobject> handle, GuestInteger<jsize> start, GuestInteger<jsize> count,
                           GuestPointer to) {
  const Object object = call.unseal(handle);
  const std::optional<Range> range = check_range(call, object.as_string(), start, count);
  if (range && (range->count != 0 || !to.is_null())) {
    const std::string bytes = encode_region(call.jni(), object.as_string(), *range);
    call.guest().write(to, std::as_bytes(std::span(bytes.c_str(), bytes.size() + 1)));
  }
}

template <Lender lender>
Word get_string_chars(Call& call, Untrusted<jobject> handle, GuestPointer is_copy) {
  const Object object = call.unseal(handle);
  jstring string = object.as_string();
  const jsize length = call.jni()->GetStringLength(string);
  std::shared_ptr<Copy> copy;
  if constexpr (lender == Lender::kStringUtf) {
    const std::string bytes = encode_region(call.jni(), string, Range::whole(length));
    copy = lend_copy(call, lender, Type::kByte, bytes.size() + 1);
    copy->memory.bytes.copy_from(std::as_bytes(std::span(bytes.c_str(), bytes.size() + 1)));
  } else {
    // HotSpot adds a NUL here too.
    copy = lend_copy(call, lender, Type::kChar, (static_cast<std::size_t>(length) + 1) * sizeof(jchar));
    std::size_t done = 0;
    const auto append = [&](std::u16string_view piece) {
      const std::span bytes = std::as_bytes(std::span(piece));
      copy->memory.bytes.subspan(done, bytes.size()).copy_from(bytes);
      done += bytes.size();
    };
    for_each_piece(call.jni(), string, Range::whole(length), append);
    append(std::u16string(1, u'\0'));
  }
  if (lender == Lender::kStringCritical) {
    call.track(&UseTracker::open_critical);
  }
  report_is_copy(call, is_copy, true);
  return copy->memory.pointer;
}

// HotSpot just frees the pointer. So it may be null or come from another of these functions, and clean-up code often
// passes a string that is null or has been deleted.
template <Lender lender>
void release_string_chars(Call& call, Untrusted<jobject> /*string*/, GuestPointer pointer) {
  if (lender == Lender::kStringCritical) {
    call.track(&UseTracker::close_critical);
  }
  if (!pointer.is_null()) {
    end_copy(call, *find_copy(call, pointer, lender));
  }
}

}  // namespace

void add_string_functions(FunctionTable& table) {
  table.add<new_string>(CHERI_JNI_SLOT(NewString));
  table.add<new_string_utf>(CHERI_JNI_SLOT(NewStringUTF));
  table.add<get_string_length>(CHERI_JNI_SLOT(GetStringLength));
  table.add<get_string_utf_length>(CHERI_JNI_SLOT(GetStringUTFLength));
  table.add<get_string_utf_length_as_long>({jdk::kGetStringUtfLengthAsLongIndex, "GetStringUTFLengthAsLong"});
  table.add<get_string_region>(CHERI_JNI_SLOT(GetStringRegion));
  table.add<get_string_utf_region>(CHERI_JNI_SLOT(GetStringUTFRegion));
#define CHERI_JNI_ADD(name, lender)                                 \
  table.add<get_string_chars<(lender)>>(CHERI_JNI_SLOT(Get##name)); \
  table.add<release_string_chars<(lender)>>(CHERI_JNI_SLOT(Release##name)).pending(WhenPending::kSetAside)
  CHERI_JNI_ADD(StringChars, Lender::kStringChars);
  CHERI_JNI_ADD(StringUTFChars, Lender::kStringUtf);
  CHERI_JNI_ADD(StringCritical, Lender::kStringCritical);
#undef CHERI_JNI_ADD
}

}  // namespace cheri_jni::boundary

#include "jvm/jdk/raw_access.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <initializer_list>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/foreign.h"

namespace cheri_jni::jdk {
namespace {

bool is_among(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

std::atomic<jclass> bounds_class;
std::atomic<jmethodID> set_bounds;

}  // namespace

jclass check_class(JNIEnv* env, const char* name) {
  prepare_raw_checks(env);
  return static_cast<jclass>(load_class(env, nullptr, text("java.cherijni.", name)).release());
}

jmethodID check_method(JNIEnv* env, jclass type, const char* name, const char* descriptor) {
  jmethodID method = env->GetStaticMethodID(type, name, descriptor);
  check_exception(env);
  return method;
}

jbyteArray new_bytes(JNIEnv* env, std::string_view bytes) {
  const auto size = static_cast<jsize>(bytes.size());
  jbyteArray array = env->NewByteArray(size);
  check_exception(env);
  env->SetByteArrayRegion(array, 0, size, reinterpret_cast<const jbyte*>(bytes.data()));
  return array;
}

RawAccess raw_access_in(std::span<const std::string_view> texts) {
  bool names_unsafe = false;
  bool names_address_type = false;
  bool names_direct_buffer = false;  // Many name it only to free a buffer.
  bool names_buffers = false;
  bool names_address_member = false;
  bool has_address_call = false;
  bool has_reflection = false;
  bool defines_hidden_classes = false;
  bool names_lookups = false;
  bool opens_library = false;
  for (const std::string_view text : texts) {
    if (text.starts_with("sun") || text.starts_with("jdk") || text.starts_with("java")) {
      names_unsafe |= is_among(
          text, {"sun/misc/Unsafe", "sun.misc.Unsafe", "jdk/internal/misc/Unsafe", "jdk.internal.misc.Unsafe"});
      names_direct_buffer |=
          is_among(text, {"sun/nio/ch/DirectBuffer", "sun.nio.ch.DirectBuffer", "java.nio.DirectByteBuffer"});
      names_address_type |= is_among(text, {"java/lang/foreign/MemorySegment", "java.lang.foreign.MemorySegment",
                                            "java/lang/foreign/Linker", "jdk/internal/access/JavaNioAccess"});
      names_lookups |= is_among(text, {"java/lang/foreign/SymbolLookup", "java.lang.foreign.SymbolLookup"});
      names_buffers |= (text.starts_with("java/nio/") || text.starts_with("java.nio.")) && text.ends_with("Buffer");
      has_reflection |= is_among(text, {"java/lang/reflect/Field", "java/lang/reflect/Method",
                                        "java/lang/reflect/Constructor", "java/lang/invoke/VarHandle"});
    } else {
      names_buffers |= text.starts_with("(Ljava/nio/") && text.find("Buffer;") != std::string_view::npos;
      names_address_member |=
          is_among(text, {"address", "findConstructor", "getDeclaredConstructor", "getDeclaredConstructors"});
      has_address_call |= is_among(
          text, {"allocateMemory", "copyMemory", "setMemory", "(J)B", "(JB)V", "(J)I", "(JI)V", "(J)J", "(JJ)V"});
      // Every class with a lambda names Lookup, so that tells nothing.
      has_reflection |= text.starts_with("unreflect") ||
                        is_among(text, {"findVirtual", "findSpecial", "findConstructor", "findGetter", "findSetter",
                                        "findVarHandle", "getDeclaredField"});
      opens_library |= is_among(text, {"libraryLookup", "loaderLookup"});
      // A call through a VarHandle may name a segment only in its descriptor.
      names_address_type |= text.starts_with("(Ljava/lang/foreign/MemorySegment;");
      defines_hidden_classes |= text.starts_with("defineHiddenClass");
    }
  }
  const bool looks_up_symbols = names_lookups && opens_library;
  const bool uses_addresses = names_address_type || looks_up_symbols ||
                              (names_unsafe && (has_address_call || names_address_member)) ||
                              (names_address_member && (names_direct_buffer || (names_buffers && has_reflection)));
  return {uses_addresses || names_unsafe || names_direct_buffer || defines_hidden_classes, uses_addresses,
          has_reflection, looks_up_symbols};
}

bool relays_allocations(std::string_view class_name) {
  const auto is_in = [&](std::string_view package) { return class_name.starts_with(package); };
  return is_among(class_name, {"jdk/internal/misc/Unsafe", "sun/misc/Unsafe", "java/nio/DirectByteBuffer",
                               "java/nio/ByteBuffer"}) ||
         (is_in("jdk/internal/foreign/") && !is_in("jdk/internal/foreign/abi/")) || is_in("java/lang/foreign/") ||
         is_in("java/lang/invoke/") || is_in("java/lang/reflect/") || is_in("jdk/internal/reflect/") ||
         is_in("java/cherijni/");
}

// Threads may do this side by side. A lock here could be held while Java waits for a class that another is loading.
void prepare_raw_checks(JNIEnv* env) {
  if (set_bounds != nullptr) {
    return;
  }
  const LocalFrame frame(env);
  jclass bounds = find_class(env, "java.cherijni.Bounds");
  constexpr auto kPackages = std::to_array({"jdk.internal.misc", "jdk.internal.foreign", "jdk.internal.foreign.abi"});
  for (const char* package : std::span(kPackages).first(has_foreign_api() ? kPackages.size() : 1)) {
    check_jvmti(jvm.jvmti->AddModuleExports(env->GetModule(classes.object), package, env->GetModule(bounds)));
  }
  bounds_class = bounds;
  set_bounds = check_method(env, bounds, "set", "(IJJJJJ)V");
}

void set_half_bounds(JNIEnv* env, int half, const HalfBounds& bounds) {
  prepare_raw_checks(env);
  env->CallStaticVoidMethod(bounds_class, set_bounds, half, bounds.begin, bounds.end, bounds.heap, bounds.shared_begin,
                            bounds.shared_end);
  check_exception(env);
}

std::string rewrite_with(JNIEnv* env, const char* method, std::string_view class_file, int number) {
  const LocalFrame frame(env);
  jclass rewriter = check_class(env, "Rewriter");
  jmethodID rewrite = check_method(env, rewriter, method, "([BI)[B");
  auto* changed =
      static_cast<jbyteArray>(env->CallStaticObjectMethod(rewriter, rewrite, new_bytes(env, class_file), number));
  check_exception(env);
  std::string result(changed == nullptr ? 0 : env->GetArrayLength(changed), '\0');
  if (changed != nullptr) {
    env->GetByteArrayRegion(changed, 0, static_cast<jsize>(result.size()), reinterpret_cast<jbyte*>(result.data()));
  }
  return result;
}

LocalReference keeper_of_view(JNIEnv* env, jobject view, bool was_view) {
  const LocalReference keepers(env, check_class(env, "Keepers"));
  jmethodID of = check_method(env, keepers.as_class(), "of", "(Ljava/lang/Object;Z)Ljava/lang/Object;");
  LocalReference keeper(env, env->CallStaticObjectMethod(keepers.as_class(), of, view, was_view));
  check_exception(env);
  return keeper;
}

std::optional<bool> source_has_trait(JNIEnv* env, jobject domain, unsigned trait) {
  const LocalFrame frame(env);
  jclass sources = check_class(env, "CodeSources");
  const jint answer = env->CallStaticIntMethod(
      sources, check_method(env, sources, "hasTrait", "(Ljava/security/ProtectionDomain;I)I"), domain, trait);
  check_exception(env);
  return answer < 0 ? std::nullopt : std::optional(answer != 0);
}

bool inherits_class(JNIEnv* env, jobject loader, jobject ancestor, const std::string& name) {
  const LocalFrame frame(env);
  jclass sources = check_class(env, "CodeSources");
  jmethodID inherits =
      check_method(env, sources, "inherits", "(Ljava/lang/ClassLoader;Ljava/lang/ClassLoader;Ljava/lang/String;)Z");
  jstring spelled = env->NewStringUTF(name.c_str());
  check_exception(env);
  const bool answer = env->CallStaticBooleanMethod(sources, inherits, loader, ancestor, spelled);
  check_exception(env);
  return answer;
}

}  // namespace cheri_jni::jdk

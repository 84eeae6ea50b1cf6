// The native methods of java.cherijni.Agent, which are the slow paths of a Java half's checks and of the
// foreign-function API.
#include <dlfcn.h>
#include <jni.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "jvm/agent/foreign/foreign_sandboxes.h"
#include "jvm/agent/foreign/jvm_symbols.h"
#include "jvm/agent/half/class_traits.h"
#include "jvm/agent/half/halves.h"
#include "jvm/agent/half/java_half.h"
#include "jvm/agent/half/learning.h"
#include "jvm/agent/reporting/exceptions.h"
#include "jvm/agent/reporting/java_calls.h"
#include "jvm/jdk/raw_access.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

// The fault ends no instance: the library's memory is as it was.
void refuse(JNIEnv* env, SandboxBase* sandbox, const Fault& cause, Word address) {
  const bool is_javas = address != 0 && jdk::DirectMemory::containing(address, 1) != nullptr;
  const Fault fault(
      cause.reason(),
      text(cause.what(), is_javas
                             ? ". Java code outside the half allocated that memory. If it is meant for the library, "
                               "add that code's package to java_half, or run once with learn="
                             : ""));
  if (sandbox != nullptr) {
    sandbox->fault_log.write(FaultLog::Occasion::kCallAlone, fault);
  }
  throw_to_java(env, sandbox != nullptr ? sandbox->name : "not yet loaded", fault);
}

// `address` is the one that the half is about to use, or 0.
template <typename Action>
jlong in_half(JNIEnv* env, jint number, jlong address, const Action& action) noexcept {
  std::shared_ptr<JavaHalf> half;
  try {
    half = JavaHalf::numbered(number);
    if (half->is_watched() && address != 0) {
      join_half_at(env, half, address);
      half = JavaHalf::numbered(number);
    }
    return static_cast<jlong>(action(*half));
  } catch (const JavaThrew&) {
    return 0;
  } catch (...) {
    refuse(env, half != nullptr ? half->sandbox() : nullptr, current_fault(), address);
    return 0;
  }
}

template <typename... Pieces>
void refuse_if_checked(JNIEnv* env, jint number, Reason reason, const Pieces&... pieces) {
  in_half(env, number, 0, [&](const JavaHalf& half) {
    if (half.sandbox() != nullptr) {
      fail(reason, pieces...);
    }
    return 0;
  });
}

// For what concerns no half.
template <typename Action>
auto or_throw(JNIEnv* env, const Action& action) noexcept -> decltype(action()) {
  try {
    return action();
  } catch (const JavaThrew&) {
    return {};
  } catch (...) {
    refuse(env, nullptr, current_fault(), 0);
    return {};
  }
}

// An address does not tell an allocation from a later one in its place.
jlong number_of_allocation(const std::shared_ptr<jdk::DirectMemory>& memory) {
  static std::mutex mutex;
  [[clang::no_destroy]] static std::map<std::weak_ptr<jdk::DirectMemory>, jlong, std::owner_less<>> numbers;
  static jlong last = 0;
  static std::size_t sweep_at = 0;
  const std::lock_guard lock(mutex);
  if (numbers.size() >= sweep_at) {
    std::erase_if(numbers, [](const auto& each) { return each.first.expired(); });
    sweep_at = 2 * numbers.size() + 64;
  }
  return numbers.try_emplace(memory, ++last).first->second;
}

}  // namespace

extern "C" {

JNIEXPORT jlong JNICALL Java_java_cherijni_Agent_resolve(JNIEnv* env, jclass /*type*/, jint number, jlong address,
                                                         jlong size, jboolean is_write) {
  return in_half(env, number, address, [&](JavaHalf& half) { return half.resolve(address, size, is_write); });
}

JNIEXPORT jlong JNICALL Java_java_cherijni_Agent_freed(JNIEnv* env, jclass /*type*/, jint number, jlong address) {
  return in_half(env, number, address, [&](JavaHalf& half) { return half.freed(address); });
}

JNIEXPORT jlong JNICALL Java_java_cherijni_Agent_lend(JNIEnv* env, jclass /*type*/, jint number, jobject buffer,
                                                      jlong address) {
  return in_half(env, number, 0, [&](JavaHalf& half) {
    if (!half.is_watched()) {
      return half.lend(env, buffer, address);
    }
    join_half_of_callers(env, JavaHalf::numbered(number));
    return JavaHalf::numbered(number)->lend(env, buffer, address);
  });
}

JNIEXPORT jlong JNICALL Java_java_cherijni_Agent_wrap(JNIEnv* env, jclass /*type*/, jint number, jobject owner,
                                                      jlong address, jlong size, jboolean is_read_only) {
  return in_half(env, number, address,
                 [&](JavaHalf& half) { return half.wrap(env, owner, address, size, is_read_only); });
}

JNIEXPORT jlong JNICALL Java_java_cherijni_Agent_tryWrap(JNIEnv* env, jclass /*type*/, jint number, jobject owner,
                                                         jlong address, jlong size, jboolean is_read_only) {
  return in_half(env, number, address, [&](JavaHalf& half) {
    try {
      return half.wrap(env, owner, address, size, is_read_only);
    } catch (const Fault&) {
      return ~Word{0};
    }
  });
}

JNIEXPORT jboolean JNICALL Java_java_cherijni_Agent_hold(JNIEnv* env, jclass /*type*/, jint number, jobject segment,
                                                         jlong address, jlong size) {
  return in_half(env, number, 0, [&](JavaHalf& half) { return half.hold(env, segment, address, size); }) != 0;
}

JNIEXPORT jboolean JNICALL Java_java_cherijni_Agent_isTracked(JNIEnv* /*env*/, jclass /*type*/, jlong address,
                                                              jlong size) {
  return jdk::DirectMemory::containing(address, size) != nullptr;
}

JNIEXPORT jlong JNICALL Java_java_cherijni_Agent_allocationAt(JNIEnv* env, jclass /*type*/, jlong address) {
  return or_throw(env, [&] {
    const std::shared_ptr<jdk::DirectMemory> memory = jdk::DirectMemory::containing(address, 1);
    return memory != nullptr ? number_of_allocation(memory) : 0;
  });
}

JNIEXPORT void JNICALL Java_java_cherijni_Agent_refuseOverrun(JNIEnv* env, jclass /*type*/, jint number, jlong start,
                                                              jlong size, jlong length) {
  refuse_if_checked(env, number, Reason::kOutOfBounds, "Java's ", size, "-byte access at offset ", start,
                    " overruns an array of ", length, " bytes");
}

JNIEXPORT void JNICALL Java_java_cherijni_Agent_refuseReference(JNIEnv* env, jclass /*type*/, jint number) {
  refuse_if_checked(env, number, Reason::kPermission, "Java cannot keep a reference in a sandbox's memory");
}

JNIEXPORT void JNICALL Java_java_cherijni_Agent_noteUnboundedSegment(JNIEnv* env, jclass /*type*/, jint number) {
  in_half(env, number, 0, [](JavaHalf& half) {
    half.note_unbounded_segment();
    return 0;
  });
}

JNIEXPORT jstring JNICALL Java_java_cherijni_Agent_allocatorAt(JNIEnv* env, jclass /*type*/, jint number,
                                                               jlong address) {
  // Any other half may be handing that memory to C code in the JVM, which would free it.
  if (in_half(env, number, 0, [](const JavaHalf& half) { return half.is_named() || half.sandbox() != nullptr; }) == 0) {
    return nullptr;
  }
  void* c_library = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  for (const char* name : {"malloc", "calloc", "realloc", "free"}) {
    const auto* function = reinterpret_cast<const void*>(address);
    if (function == dlsym(RTLD_DEFAULT, name) || function == dlsym(c_library, name)) {
      return env->NewStringUTF(name);
    }
  }
  return nullptr;
}

JNIEXPORT jint JNICALL Java_java_cherijni_Agent_callingHalf(JNIEnv* env, jclass /*type*/) {
  return or_throw(env, [&] { return calling_half(env); });
}

JNIEXPORT jobject JNICALL Java_java_cherijni_Agent_sandboxAt(JNIEnv* env, jclass /*type*/, jlong origin) {
  return or_throw(env, [&] { return foreign_sandbox_at(env, origin).release(); });
}

JNIEXPORT jobject JNICALL Java_java_cherijni_Agent_sandboxOf(JNIEnv* env, jclass /*type*/, jint number) {
  return or_throw(env, [&] {
    SandboxBase* sandbox = JavaHalf::numbered(number)->sandbox();
    return sandbox != nullptr && sandbox->code.is_loaded() ? foreign_sandbox(env, *sandbox).release() : nullptr;
  });
}

JNIEXPORT jobject JNICALL Java_java_cherijni_Agent_symbolAt(JNIEnv* env, jclass /*type*/, jlong address) {
  return or_throw(env, [&] {
    const std::optional<std::string> name = jvm_symbol_at(address);
    return name ? to_string(env, *name) : nullptr;
  });
}

JNIEXPORT void JNICALL Java_java_cherijni_Agent_bind(JNIEnv* env, jclass /*type*/, jint number, jclass declaring,
                                                     jstring function, jint repeated) {
  in_half(env, number, 0, [&](const JavaHalf& half) {
    bind_to_runtime(env, static_cast<Sandbox&>(*half.sandbox()), declaring, to_modified_utf8(env, function),
                    static_cast<Repeated>(repeated));
    return 0;
  });
}

JNIEXPORT jlong JNICALL Java_java_cherijni_Agent_allocate(JNIEnv* env, jclass /*type*/, jint number, jlong size) {
  return or_throw(env, [&] {
    const JavaHalf::Region region = number == jdk::kNoHalf ? nullptr : JavaHalf::numbered(number)->pool(env);
    const jlong address =
        jdk::allocate_direct(env, region && !region->pool().is_empty() ? region.get() : nullptr, size);
    if (address == 0 && !env->ExceptionCheck()) {
      throw_java(env, "java/lang/OutOfMemoryError", text("no room for a sandbox's copy of ", size, " bytes"));
    }
    return address;
  });
}

JNIEXPORT void JNICALL Java_java_cherijni_Agent_refuse(JNIEnv* env, jclass /*type*/, jint number, jint reason,
                                                       jstring message) {
  refuse_if_checked(env, number, static_cast<Reason>(reason), to_modified_utf8(env, message));
}

JNIEXPORT void JNICALL Java_java_cherijni_Agent_log(JNIEnv* env, jclass /*type*/, jint number, jstring message) {
  in_half(env, number, 0, [&](const JavaHalf& half) {
    log_line(printable(text("sandbox \"", half.sandbox()->name, "\" ", to_modified_utf8(env, message))));
    return 0;
  });
}

JNIEXPORT jboolean JNICALL Java_java_cherijni_Agent_hasTrait(JNIEnv* env, jclass /*type*/, jbyteArray class_file,
                                                             jint trait) {
  try {
    return (traits_for_its_jar(from_bytes(env, class_file)) & trait) != 0;
  } catch (const std::bad_alloc&) {
    return JNI_TRUE;
  }
}

}  // extern "C"

}  // namespace cheri_jni::agent

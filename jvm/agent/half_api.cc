// The native methods of java.cherijni.Agent, which are the slow paths of a Java half's checks.
#include <dlfcn.h>
#include <jni.h>

#include <cstdlib>

#include "jvm/agent/half/class_traits.h"
#include "jvm/agent/half/java_half.h"
#include "jvm/agent/half/learning.h"
#include "jvm/agent/reporting/exceptions.h"
#include "jvm/agent/reporting/java_calls.h"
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

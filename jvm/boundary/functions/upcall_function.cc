// The foreign-function API's upcalls. A sandbox names a stub by its number, which Java looks up among those that it has
// given to that very sandbox. Java takes the words of the frame as untrusted too.
#include "jvm/boundary/functions/upcall_function.h"

#include <array>
#include <atomic>

#include "jvm/boundary/call/call.h"
#include "jvm/boundary/call_watcher.h"
#include "jvm/boundary/checks/guest_input.h"
#include "jvm/boundary/functions/function_table.h"
#include "jvm/jdk/foreign.h"
#include "libcheri-jni/abi/foreign.h"

namespace cheri_jni::boundary {
namespace {

std::atomic<FindUpcalls> find_upcalls;

// On plain JNI an exception would end the JVM, since C cannot be told of it. Here it ends the instance.
void serve_upcall(Call& call, GuestInteger<jlong> given_number, GuestPointer frame) {
  constexpr std::size_t kResults = offsetof(cheri_jni_call_frame, results);
  std::array<jlong, sizeof(cheri_jni_call_frame) / sizeof(jlong)> words{};
  call.guest().read(frame, std::as_writable_bytes(std::span(words)).first(kResults));
  if (!call.attachment.attach_for_host()) {
    fail(Reason::kLimitExceeded, "the JVM cannot attach one more thread");
  }
  JNIEnv* env = call.java();
  const FindUpcalls find = find_upcalls;
  const LocalReference sandbox(env, find != nullptr ? find(env, call.library().delegate) : nullptr);
  const std::optional<jlong> number = given_number.between(0, CHERI_JNI_UPCALL_STUBS - 1);
  if (!sandbox || !number || !jdk::run_upcall(env, sandbox.get(), static_cast<jint>(*number), words)) {
    if (!env->ExceptionCheck()) {
      fail(Reason::kBadIndirectCall, "Java did not give it this stub, or has closed its arena");
    }
    if (call.attachment.is_sandbox_thread()) {
      env->ExceptionDescribe();  // No call of Java's will have it as a cause.
    }
    fail(Reason::kAbort, "Java threw an exception, which cannot pass through C");
  }
  if (CallWatcher* watcher = CallWatcher::of(call.context().interface)) {
    jlong& first = words[kResults / sizeof(jlong)];
    first = watcher->take(first, nullptr, nullptr);
  }
  call.guest().write(advance(frame, kResults), std::as_bytes(std::span(words)).subspan(kResults));
}

}  // namespace

void set_upcall_finder(FindUpcalls find) { find_upcalls = find; }

void add_upcall_function(FunctionTable& table) {
  table.add<serve_upcall>({0, "an upcall", CHERI_JNI_UPCALL}).pending(WhenPending::kSetAside).needs_attachment = false;
}

}  // namespace cheri_jni::boundary

#include "jvm/agent/reporting/monitoring.h"

#include <mutex>
#include <utility>
#include <vector>

#include "jvm/agent/reporting/java_calls.h"
#include "jvm/agent/reporting/listeners.h"
#include "jvm/jdk/features.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

// A sandbox can be denied things faster than they can be recorded.
constexpr std::size_t kMostWaitingEvents = 4096;

jclass monitoring_class;

std::mutex events_mutex;
[[clang::no_destroy]] std::vector<Event> waiting_events;

// Monitoring is never worth failing a call for, so the first failure is logged and all are dropped.
template <typename... Arguments>
void call_monitoring(JNIEnv* env, const char* name, const char* descriptor, Arguments... arguments) {
  jmethodID method = env->ExceptionCheck() ? nullptr : env->GetStaticMethodID(monitoring_class, name, descriptor);
  if (method != nullptr) {
    env->CallStaticVoidMethod(monitoring_class, method, arguments...);
  }
  static std::atomic<bool> logged = false;
  if (jthrowable thrown = take_exception(env); thrown != nullptr && !logged.exchange(true)) {
    log_line(text("monitoring failed: ", describe_exception(env, thrown)));
  }
}

}  // namespace

void prepare_monitoring(JNIEnv* env) { monitoring_class = find_api_class(env, "org.cherijni.Monitoring"); }

void post_event(Event event) {
  if (jdk::may_be_in_use(jdk::Feature::kFlightRecorder)) {
    const std::lock_guard lock(events_mutex);
    if (waiting_events.size() < kMostWaitingEvents) {
      waiting_events.push_back(std::move(event));
      events_are_waiting = true;
    }
  }
}

void post_fault(const std::string& sandbox, const Fault& fault) {
  post_event({Event::Type::kFault, sandbox, printable(fault.what()), {static_cast<int>(fault.reason())}});
}

void commit_events(JNIEnv* env) noexcept {
  std::unique_lock lock(events_mutex);
  const std::vector<Event> events = std::exchange(waiting_events, {});
  events_are_waiting = false;
  lock.unlock();
  const ExceptionSetAside set_aside(env);
  deliver_notices(env);
  for (const Event& event : events) {
    const LocalFrame frame(env);
    call_monitoring(env, "commit", "(I[B[BJJJ)V", static_cast<jint>(event.type), to_bytes(env, event.sandbox),
                    to_bytes(env, event.detail), event.numbers[0], event.numbers[1], event.numbers[2]);
  }
}

void register_management_bean(JNIEnv* env, const std::string& sandbox) {
  const LocalFrame frame(env);
  call_monitoring(env, "register", "([B)V", to_bytes(env, sandbox));
}

bool ObservedAuthority::learn_or_deny(const Request& request) {
  return observe(request, observed_.learn_or_deny(request));
}

bool ObservedAuthority::learn_or_deny_look(const std::string& path) {
  return observe({Request::Kind::kReadPath, path}, observed_.learn_or_deny_look(path));
}

bool ObservedAuthority::observe(const Request& request, bool allowed) const {
  if (!allowed) {
    post_event({Event::Type::kDenial, policy().name, printable(request.target), {static_cast<int>(request.kind)}});
  }
  return allowed;
}

}  // namespace cheri_jni::agent

#include "jvm/agent/reporting/listeners.h"

#include <deque>
#include <mutex>
#include <vector>

#include "jvm/agent/reporting/java_calls.h"
#include "jvm/agent/reporting/monitoring.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/support/once.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr std::size_t kMostWaitingNotices = 4096;

std::mutex notices_mutex;
[[clang::no_destroy]] std::vector<jobject> listeners_queues;  // One for each copy of the API. Never deleted.
[[clang::no_destroy]] std::deque<std::string> waiting_notices;
bool is_delivering = false;

}  // namespace

// One piece to a line, as SandboxEvent reads them.
void tell_listeners(Notice notice, const std::string& sandbox, const std::string& message, Reason reason) {
  const std::lock_guard lock(notices_mutex);
  if (!listeners_queues.empty() && waiting_notices.size() < kMostWaitingNotices) {
    waiting_notices.push_back(text(static_cast<int>(notice), '\n', static_cast<int>(reason), '\n', printable(sandbox),
                                   '\n', printable(message)));
    events_are_waiting = true;
  }
}

void add_listeners_queue(JNIEnv* env, jobject queue) {
  const std::lock_guard lock(notices_mutex);
  listeners_queues.push_back(env->NewGlobalRef(queue));
}

// One thread at a time, so that they stay in order.
void deliver_notices(JNIEnv* env) {
  std::unique_lock lock(notices_mutex);
  if (std::exchange(is_delivering, true)) {
    return;
  }
  for (; !waiting_notices.empty(); waiting_notices.pop_front()) {
    const std::string notice = std::move(waiting_notices.front());
    const std::vector<jobject> queues = listeners_queues;
    lock.unlock();
    for (jobject queue : queues) {
      const LocalFrame frame(env);
      jmethodID offer = env->GetMethodID(env->GetObjectClass(queue), "offer", "(Ljava/lang/Object;)Z");
      jbyteArray bytes = to_bytes(env, notice);
      if (bytes == nullptr || !env->CallBooleanMethod(queue, offer, bytes)) {
        static Once once;
        once.run([] { log_line("a SandboxListener has missed an event: it is too slow, or Java is out of memory."); });
      }
      env->ExceptionClear();
    }
    lock.lock();
  }
  is_delivering = false;
}

}  // namespace cheri_jni::agent

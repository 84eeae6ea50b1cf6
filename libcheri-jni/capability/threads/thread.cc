#include "libcheri-jni/capability/threads/thread.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/c_library.h"
#include "libcheri-jni/support/fault_signals.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

std::atomic<std::uint64_t> last_identity;

void check_attach(int error, const char* step) {
  if (error != 0) {
    throw Fault(Reason::kUnavailable, text("cannot ", step, ": ", error_text(error)));
  }
}

// The JDK has SIGRTMAX - 2, and applications count up from SIGRTMIN.
int find_free_signal() {
  for (int signal = SIGRTMAX - 4; signal >= SIGRTMIN; --signal) {
    struct sigaction action{};
    if (CLibrary::get().set_signal_action(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
      return signal;
    }
  }
  throw SetupError("capability sandboxes need a real-time signal, and all are in use");
}

void measure_stack(Thread& thread) {
  pthread_attr_t attributes;
  check_attach(pthread_getattr_np(pthread_self(), &attributes), "find this thread's stack");
  void* lowest = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  thread.stack_floor = reinterpret_cast<std::uintptr_t>(lowest) + kStackReserve;
  thread.stack_ceiling = reinterpret_cast<std::uintptr_t>(lowest) + size;
}

}  // namespace

void Thread::prepare() {
  [[maybe_unused]] static const bool is_prepared = [] {
    interrupt_signal = find_free_signal();
    if (const int error = pthread_key_create(&key, detach); error != 0) {
      throw SetupError(text("cannot create a thread key: ", error_text(error)));
    }
    return true;
  }();
}

ThreadRecords<Thread>& Thread::all() {
  static constinit ThreadRecords<Thread> threads;
  return threads;
}

GracePeriod Thread::begin_grace_period(const StopFlags& instance) {
  GracePeriod period = GracePeriod::begin();
  for_each([&](Thread& thread) {
    if (period.await(thread.presence, place_of(instance))) {
      thread.is_awaited = true;
    }
  });
  if (!period.is_over()) {
    heavy_fence();  // A thread leaves and then looks at its flag, so one of us notices the other.
  }
  return period;
}

void Thread::unblock_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, interrupt_signal);
  for (const int signal : kFaultSignals) {
    sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

void Thread::detach(void* value) {
  auto& thread = *static_cast<Thread*>(value);
  own = nullptr;
  thread.block_is_for = 0;
  thread.call = nullptr;
  if (thread.retry_timer >= 0) {
    syscall(SYS_timer_delete, thread.retry_timer);
  }
  for (Context* context = thread.outermost_context; context != nullptr; context = context->deeper_or_null()) {
    context->release();
  }
  ThreadRecords<Thread>::give_back(thread);
}

[[gnu::noinline]] Thread& Thread::attach() {
  Thread& thread = all().take();
  const CLibrary& library = CLibrary::get();
  thread.block = {};
  thread.block.local_generation = random_number();
  thread.block.host_call = arch::cheri_jni_host_gate;
  thread.block.trap = arch::cheri_jni_trap_gate;
  thread.block.move_memory = library.move_memory;
  thread.block.set_memory = library.set_memory;
  thread.block.compare_memory = library.compare_memory;
  thread.block.find_byte = library.find_byte;
  thread.identity = ++last_identity;
  thread.kernel_id = gettid();
  thread.thread_locals = {};
  thread.retry_timer = -1;
  unblock_signals();
  try {
    measure_stack(thread);
    check_attach(arch::set_thread_register(&thread) ? 0 : errno,
                 "set the gs register, which gVisor does not allow. There, build a shared library and use "
                 "isolation=translated. The kernel said");
    check_attach(pthread_setspecific(key, &thread), "set a thread key");
  } catch (...) {
    detach(&thread);
    throw;
  }
  own = &thread;
  return thread;
}

}  // namespace cheri_jni::capability

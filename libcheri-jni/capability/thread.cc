#include "libcheri-jni/capability/thread.h"

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "libcheri-jni/support/c_library.h"
#include "libcheri-jni/capability/random.h"
#include "libcheri-jni/capability/signals.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

std::atomic<Thread*> all_threads;
std::atomic<std::uint64_t> last_identity;

void check_attach(int error, const char* step) {
  if (error != 0) {
    throw Fault(Reason::kUnavailable, text("cannot ", step, ": ", error_text(error)));
  }
}

Thread& take_thread() {
  for (Thread* thread = Thread::first(); thread != nullptr; thread = thread->next) {
    if (!thread->is_taken.load() && !thread->is_taken.exchange(true)) {
      return *thread;
    }
  }
  auto* thread = new Thread{};
  thread->outermost_context = new Context;
  thread->outermost_owner = &thread->outermost_context->owner;
  thread->is_taken = true;
  thread->next = all_threads.load();
  while (!all_threads.compare_exchange_weak(thread->next, thread)) {
  }
  return *thread;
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
  static const int error = pthread_key_create(&key, detach);
  if (error != 0) {
    throw SetupError(text("cannot create a thread key: ", error_text(error)));
  }
}

Thread* Thread::first() { return all_threads.load(); }

void Thread::detach(void* value) {
  auto& thread = *static_cast<Thread*>(value);
  own = nullptr;
  thread.block_is_for = 0;
  forget_signals(thread);
  for (Context* context = thread.outermost_context; context != nullptr; context = context->deeper_or_null()) {
    context->release();
  }
  thread.is_taken = false;
}

[[gnu::noinline]] Thread& Thread::attach() {
  Thread& thread = take_thread();
  const CLibrary& library = CLibrary::get();
  thread.block = {};
  thread.block.local_generation = random_number();
  thread.block.host_call = cheri_jni_host_gate;
  thread.block.trap = cheri_jni_trap_gate;
  thread.block.move_memory = library.move_memory;
  thread.block.set_memory = library.set_memory;
  thread.block.compare_memory = library.compare_memory;
  thread.block.find_byte = library.find_byte;
  thread.identity = ++last_identity;
  thread.kernel_id = gettid();
  thread.thread_locals = {};
  accept_signals(thread);
  try {
    measure_stack(thread);
    // Neither the C library nor HotSpot uses GS on x86-64 Linux, so it is set once and never restored.
    check_attach(syscall(SYS_arch_prctl, ARCH_SET_GS, &thread) == 0 ? 0 : errno, "set the GS register");
    check_attach(pthread_setspecific(key, &thread), "set a thread key");
  } catch (...) {
    detach(&thread);
    throw;
  }
  own = &thread;
  return thread;
}

}  // namespace cheri_jni::capability

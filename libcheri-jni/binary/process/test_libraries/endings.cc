// Each kind of code that runs at exit tells the host its place in the order.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/binary/process/test_libraries/thread_id.h"

using Word = unsigned long;

extern "C" Word __cheri_jni_host_call(Word operation, Word first, Word second, Word third, Word fourth, Word fifth);

namespace {

void tell_host(Word step) { __cheri_jni_host_call(CHERI_JNI_FIRST_EMBEDDER_OPERATION, step, 0, 0, 0, 0); }

const struct Global {
  ~Global() { tell_host(3); }
} global;

__attribute__((destructor)) void destructor() { tell_host(4); }

}  // namespace

extern "C" {

void call_host(Word argument) { tell_host(argument); }

Word thread_id() { return real_thread_id(); }

void arm(const char* path) {
  std::atexit([] { tell_host(2); });
  on_exit([](int, void*) { tell_host(1); }, nullptr);
  std::fputs("unflushed", std::fopen(path, "w"));
}

void arm_thread() {
  thread_local const struct Local {
    ~Local() { tell_host(0); }
  } local;
}

void print_and_keep() { std::fputs("buffered", stdout); }

void wait_for_ever() {
  tell_host(0);
  for (;;) {
    pause();
  }
}

void arm_failure() {
  std::atexit([] { _exit(3); });
}

void call_exit(int status) { std::exit(status); }
}

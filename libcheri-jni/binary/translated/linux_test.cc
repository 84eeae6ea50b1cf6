#include <dlfcn.h>

#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::translated {
namespace {

class AsOnLinux : public process::ProcessTest, public ::testing::WithParamInterface<const char*> {};

// The native run shows that the library's expectations are Linux's.
TEST_P(AsOnLinux, Holds) {
  is_translated = true;
  start("linux");
  EXPECT_EQ(call(GetParam()), 0U);
  instance.reset();
  if (!std::string_view(CHERI_JNI_SANITIZERS).empty()) {
    return;  // A sanitizer has signal handlers of its own.
  }
  EXPECT_EXIT(
      {
        void* library = dlopen(process::test_library("linux").c_str(), RTLD_LAZY);
        _exit(reinterpret_cast<Word (*)()>(dlsym(library, GetParam()))() == 0 ? 0 : 1);
      },
      ::testing::ExitedWithCode(0), "");
}

INSTANTIATE_TEST_SUITE_P(Runtime, AsOnLinux,
                         ::testing::Values("signals_interrupt_waits", "broken_pipes_signal", "masks_hold_signals_back",
                                           "handlers_choose_their_stack", "timers_fire", "threads_are_cancelled",
                                           "special_mutexes_work", "threads_are_named_and_scheduled",
                                           "memory_goes_beyond_32_bits", "code_is_replaced"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace cheri_jni::binary::translated

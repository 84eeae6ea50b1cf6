#include "libcheri-jni/runner/program.h"

#include <pthread.h>

#include <chrono>
#include <future>

#include "libcheri-jni/capability/load.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::runner {
namespace {

// An embedder with nothing to offer.
class NoJava : public Host, public Owner {
 public:
  void begin(Guest& /*guest*/) override {}
  void end(Guest& /*guest*/) noexcept override {}
  Word serve(Guest& /*guest*/, Word /*operation*/, const HostArguments& /*arguments*/) override {
    throw Fault(Reason::kJniMisuse, "called a JNI function, and cheri-jni run has no JVM");
  }
  void before_wait(Guest& /*guest*/) override {}
  void after_wait(Guest& /*guest*/) override {}
  bool wants_requests() override { return false; }
  bool permits(const Request& /*request*/) override { return true; }
  void adopt_thread(const std::function<void(Host&)>& serve) override { serve(*this); }
  void report(const Fault& fault) override { log_line(fault.what()); }
};

// Builds argc and argv as the call begins.
class MainCall final : public NoJava {
 public:
  explicit MainCall(const std::vector<std::string>& strings) : strings_(strings) {}

  void begin(Guest& guest) override {
    std::vector<Word> pointers;
    pointers.reserve(strings_.size() + 1);
    for (const std::string& string : strings_) {
      pointers.push_back(capability::copy_to_heap(guest, std::as_bytes(std::span(string.c_str(), string.size() + 1))));
    }
    pointers.push_back(0);
    arguments.integers[0] = strings_.size();
    arguments.integers[1] = capability::copy_to_heap(guest, std::as_bytes(std::span(pointers)));
  }

  abi::Arguments arguments{};

 private:
  const std::vector<std::string>& strings_;
};

int call_main(Instance& instance, EntryPoint start, const std::vector<std::string>& arguments) {
  try {
    MainCall call(arguments);
    NoJava constructors;
    instance.start(constructors);
    const auto status = static_cast<int>(instance.call(start, call.arguments, call).integer);
    instance.terminate(Fault(Reason::kTerminated, "main returned"));  // So that this thread's end runs nothing.
    return status;
  } catch (const capability::Exit& exit) {
    return exit.status();
  } catch (const std::bad_alloc&) {
    throw current_fault();
  }
}

// A thread of our own, because the first thread's stack is only as big as the shell's limit.
pthread_t start_thread(std::packaged_task<int()>& task, std::size_t sandbox_stack) {
  constexpr std::size_t kHostStack = 1 << 20;
  const auto run = [](void* argument) -> void* {
    (*static_cast<std::packaged_task<int()>*>(argument))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, sandbox_stack + kHostStack);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, run, &task);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    throw SetupError(text("cannot start a thread with ", sandbox_stack, " bytes of stack: ", error_text(error)));
  }
  return thread;
}

}  // namespace

int run_program(const std::vector<std::string>& arguments, Authority& authority) {
  const std::unique_ptr<SandboxClass> code = capability::load(arguments[0], authority);
  NoJava owner;
  const std::unique_ptr<Instance> instance = code->instantiate(owner, nullptr);
  const std::optional<EntryPoint> start = instance->find_function("cheri_jni_start", "iil");
  if (!start) {
    throw SetupError(text("cannot run ", printable(arguments[0]), ": it has no main function"));
  }

  const Limits& limits = authority.policy().limits;
  std::packaged_task<int()> task([&] { return call_main(*instance, *start, arguments); });
  std::future<int> status = task.get_future();
  const pthread_t thread = start_thread(task, limits.stack);
  if (limits.timeout.count() != 0 && status.wait_for(limits.timeout) == std::future_status::timeout) {
    const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(limits.timeout).count();
    instance->terminate(
        Fault(Reason::kTimeout, text("ran for more than ", milliseconds, " ms. To allow it, raise timeout=.")));
  }
  pthread_join(thread, nullptr);
  return status.get();
}

}  // namespace cheri_jni::runner

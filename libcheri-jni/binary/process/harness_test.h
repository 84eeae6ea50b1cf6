// Runs the libraries of test_libraries/ in sandboxes, with no JVM.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>

#include "libcheri-jni/binary/loans/borrowed_buffers.h"
#include "libcheri-jni/binary/process/load.h"
#include "libcheri-jni/binary/translated/load.h"
#include "libcheri-jni/policy/configuration.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {

using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;

inline constexpr const char* kServerProgram = CHERI_JNI_TOOLS "/lib/cheri-jni/cheri-jni-host";

inline constexpr const char* kRuntimeProgram = CHERI_JNI_TOOLS "/lib/cheri-jni/cheri-jni-guest";

inline std::string test_library(std::string_view name) {
  return text(CHERI_JNI_TOOLS "/tests/process/lib", name, ".so");
}

constexpr LoanTerms bytes_terms(std::size_t size, bool writable = true) { return {size, writable, "byte", 1}; }

// The limit only keeps a broken test from hanging.
inline bool eventually(const std::function<bool()>& condition) {
  for (int i = 0; i < 30'000; ++i) {
    if (condition()) {
      return true;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

inline Fault fault_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Fault& fault) {
    return fault;
  }
  ADD_FAILURE() << "there was no fault";
  return {Reason::kUnavailable, "none"};
}

MATCHER_P2(IsFault, reason, message, "") {
  *result_listener << "reason " << static_cast<int>(arg.reason()) << ": " << arg.what();
  return arg.reason() == reason && std::string_view(arg.what()).find(message) != std::string_view::npos;
}

inline std::vector<std::string> functions_of(const Fault& fault) {
  std::vector<std::string> functions;
  for (const NativeFrame& frame : fault.frames()) {
    functions.push_back(frame.function);
  }
  return functions;
}

// A field of /proc/PID/status, or "" if the process is gone.
inline std::string status_field(Word process, const std::string& name) {
  std::ifstream status(text("/proc/", process, "/status"));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name + ":\t")) {
      return line.substr(name.size() + 2);
    }
  }
  return "";
}

inline bool is_in_system_call(Word thread, int wanted) {
  int number = -1;
  return std::ifstream(text("/proc/", thread, "/syscall")) >> number && number == wanted;
}

inline bool is_running(Word process) {
  const std::string state = status_field(process, "State");
  return !state.empty() && state[0] != 'Z';
}

// It is the owner and the host of one instance at a time.
class ProcessTest : public ::testing::Test, public Owner, public Host {
 protected:
  // Before any destructor, as the instance's threads may be calling this object.
  void TearDown() override {
    instance.reset();
    std::filesystem::remove_all(scratch);
  }

  // `settings` are lines of a policy file. The sandbox may write in `scratch`.
  void load_path(const std::string& path, const std::string& settings = "") {
    std::ofstream(scratch + "/policy.toml") << "version = 1\n[defaults]\nwrite = [\".\"]\n" << settings;
    configuration = Configuration::parse(text("policy=", scratch, "/policy.toml"));
    Authority& authority = configuration->authority(sandbox_name);
    code = is_translated ? translated::load(LibraryFile::open(path), kRuntimeProgram, authority)
                         : load(LibraryFile::open(path), kServerProgram, authority);
  }

  void start(std::string_view library, const std::string& settings = "") {
    load_path(test_library(library), settings);
    restart();
  }

  void restart() {
    instance = code->instantiate(*this, instance.get());
    instance->start(*this);
  }

  template <typename... Words>
  Word call(std::string_view function, Words... words) {
    const abi::Arguments arguments{{static_cast<Word>(words)...}, {}, nullptr, 0};
    return instance->call(entry(function), arguments, *this).integer;
  }

  template <typename... Words>
  Fault fault_in(std::string_view function, Words... words) {
    return fault_of([&] { call(function, words...); });
  }

  // Tests signal it and its parent, so it must not be this process.
  Word process_id() {
    if (is_translated) {
      throw std::logic_error("a translated sandbox has no process of its own");
    }
    return call("process_id");
  }

  EntryPoint entry(std::string_view function) { return instance->find_function(function, "").value_or(EntryPoint{0}); }

  // Runs `action` as a host call.
  void with_guest(const std::function<void(Guest&)>& action) {
    on_host_call = [&](Guest& guest, Word) {
      action(guest);
      return Word{0};
    };
    call("call_host", 0);
    on_host_call = nullptr;
  }

  SharedMemory lend(const LoanTerms& terms) {
    SharedMemory loan{};
    with_guest([&](Guest& guest) { loan = guest.lend_copy(terms); });
    return loan;
  }

  // As a direct buffer. `whole` is the allocation that it is a slice of, if it is one. It is not tracked,
  // as a test frees it before the instance.
  Word lend_buffer(std::span<std::byte> bytes, bool writable = true, std::span<std::byte> whole = {}) {
    return lend_part({whole.empty() ? bytes : whole, false, nullptr, nullptr}, bytes, writable);
  }

  Word lend_part(const Allocation& allocation, std::span<std::byte> bytes, bool writable = true) {
    const LoanTable::Holder holder = instance->borrowed_buffers()->holder();
    return loans().lend(holder, allocation, bytes.data(), bytes_terms(bytes.size(), writable), SIZE_MAX).value_or(0);
  }

  // The loan is gone already if the instance has just died.
  void end_buffer(Word pointer) {
    if (const auto window = loans().window_at(pointer)) {
      loans().end(window);
    }
  }

  LoanTable& loans() { return instance->borrowed_buffers()->lasting().loans(); }

  Word lend_path(std::string_view name) {
    const std::string path = text(scratch, "/", name);
    const SharedMemory loan = lend(bytes_terms(path.size() + 1));
    std::ranges::copy(std::as_bytes(std::span(path.c_str(), path.size() + 1)), loan.bytes.unchecked().begin());
    return loan.pointer;
  }

  // The supervisor's threads ask too.
  void decide_requests(std::function<bool(const Request&)> decide) {
    const std::lock_guard lock(mutex_);
    decide_ = std::move(decide);
  }

  void expect_recovery() {
    EXPECT_TRUE(instance->has_ended());
    restart();
    EXPECT_EQ(call("add", 2, 3), 5U);
  }

  // What is logged from the start of `action` until the instance has been destroyed.
  std::string log_of(const std::function<void()>& action) {
    ::testing::internal::CaptureStderr();
    action();
    instance.reset();
    return ::testing::internal::GetCapturedStderr();
  }

  std::string read_file(std::string_view name) {
    return {std::istreambuf_iterator(std::ifstream(text(scratch, "/", name)).rdbuf()), {}};
  }

  std::vector<Fault> reports() {
    const std::lock_guard lock(mutex_);
    return reports_;
  }

  const std::string scratch = [] {
    std::string path = std::filesystem::temp_directory_path() / "process-test-XXXXXX";
    return std::string(std::filesystem::canonical(mkdtemp(path.data())));
  }();
  // Each test has its own, as a line is logged once for each name.
  const std::string sandbox_name = std::filesystem::path(scratch).filename();
  // What does not depend on there being a process is run a second time, with TEST_TRANSLATED set.
  bool is_translated = std::getenv("TEST_TRANSLATED") != nullptr;
  std::function<Word(Guest&, Word)> on_host_call;
  std::atomic<bool> refuses_threads = false;
  std::atomic<int> adopted_threads = 0;
  std::atomic<int> calls_begun = 0;
  std::shared_ptr<LastingRegion> region;  // Set it before `start`, for a sandbox with a Java half.
  std::unique_ptr<Configuration> configuration;
  std::unique_ptr<SandboxClass> code;
  std::unique_ptr<Instance> instance;

 private:
  void adopt_thread(const std::function<void(Host&)>& serve) override {
    if (refuses_threads) {
      return;
    }
    ++adopted_threads;
    serve(*this);
    --adopted_threads;
  }
  std::shared_ptr<LastingRegion> lasting_region() override { return region; }
  void report(const Fault& fault) override {
    const std::lock_guard lock(mutex_);
    reports_.push_back(fault);
  }

  void begin(Guest& /*guest*/) override { ++calls_begun; }
  void end(Guest& /*guest*/) noexcept override { --calls_begun; }
  Word serve(Guest& guest, Word /*operation*/, const HostArguments& arguments) override {
    return on_host_call ? on_host_call(guest, arguments[0]) : 0;
  }
  void before_wait(Guest& /*guest*/) override {}
  void after_wait(Guest& /*guest*/) override {}
  bool wants_requests() override { return decider() != nullptr; }
  bool permits(const Request& request) override { return decider()(request); }
  std::function<bool(const Request&)> decider() {
    const std::lock_guard lock(mutex_);
    return decide_;
  }

  std::mutex mutex_;
  std::vector<Fault> reports_;
  std::function<bool(const Request&)> decide_;
};

}  // namespace cheri_jni::binary::process

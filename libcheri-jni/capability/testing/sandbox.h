// What the capability runtime's tests share: probe.c, loaded and instantiated.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <future>
#include <string>
#include <thread>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/capability/load.h"
#include "libcheri-jni/capability/testing/paths.h"

namespace cheri_jni::capability::testing {

#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

inline constexpr Word kHandle = 0x7F12'3456'789A'BCD0;

inline LoanTerms integers(std::size_t count, bool writable = true) { return {count * 4, writable, "int", 4}; }

template <typename T>
std::byte* bytes_of(T& value) {
  return reinterpret_cast<std::byte*>(&value);
}

class FixedAuthority final : public Authority {
 public:
  [[nodiscard]] const Policy& policy() const override { return granted; }
  [[nodiscard]] bool is_learning() const override { return false; }
  [[nodiscard]] bool learn_or_deny(const Request& /*request*/) override { return false; }

  Policy granted;
};

// An embedder whose every JNI function is `callback`.
class ScriptedHost final : public Host, public Owner {
 public:
  using Callback = std::function<Word(Guest&, Word)>;

  explicit ScriptedHost(Callback callback = nullptr) : callback_(std::move(callback)) {}

  void begin(Guest& guest) override {
    ++begins;
    if (on_begin) {
      on_begin(guest);
    }
  }
  void end(Guest& /*guest*/) noexcept override { ++ends; }
  Word serve(Guest& guest, Word /*operation*/, const HostArguments& words) override {
    return callback_(guest, words[0]);
  }
  void before_wait(Guest& /*guest*/) override { ++waits_begun; }
  void after_wait(Guest& /*guest*/) override { ++waits_ended; }
  bool wants_requests() override { return false; }
  bool permits(const Request& /*request*/) override { return true; }
  void adopt_thread(const std::function<void(Host&)>& /*serve*/) override { FAIL(); }
  void report(const Fault& /*fault*/) override { FAIL(); }

  std::function<void(Guest&)> on_begin;
  int begins = 0;
  int ends = 0;
  std::atomic<int> waits_begun = 0;
  int waits_ended = 0;

 private:
  Callback callback_;
};

// A started instance, and ways to call it whose parameters and results are all words.
class Probe {
 public:
  explicit Probe(SandboxClass& code, Instance* predecessor = nullptr, Owner& owner = shared_owner())
      : instance_(code.instantiate(owner, predecessor)) {
    start();
  }

  Instance* operator->() const { return instance_.get(); }
  [[nodiscard]] Instance* get() const { return instance_.get(); }

  void start() const {
    ScriptedHost host;
    instance_->start(host);
  }

  EntryPoint function(const char* name, const char* signature) const {
    const std::optional<EntryPoint> found = instance_->find_function(std::string("Java_") + name, signature);
    return found ? *found : throw SetupError(name);
  }

  Word call(Host& host, const char* name, std::initializer_list<Word> words = {}) const {
    abi::Arguments arguments{};
    std::copy(words.begin(), words.end(), arguments.integers);
    return instance_->call(function(name, "vllllll"), arguments, host).integer;
  }

  Word call(const char* name, std::initializer_list<Word> words = {}, ScriptedHost::Callback callback = nullptr) const {
    ScriptedHost host(std::move(callback));
    return call(host, name, words);
  }

  Word operate(Word operation, Word first = 0, Word second = 0, Word third = 0) const {
    return call("host", {operation, first, second, third});
  }

  Word allocate(Word size) const { return operate(CHERI_JNI_ALLOCATE, size); }
  void free(Word pointer) const { operate(CHERI_JNI_FREE, pointer); }
  Word global(const char* name) const { return call((std::string("address_of_") + name).c_str()); }

  // Runs `action` within a host call.
  void inside(const std::function<void(Guest&)>& action) const {
    call("host", {CHERI_JNI_ENV_FUNCTION}, [&](Guest& guest, Word /*value*/) {
      action(guest);
      return Word{0};
    });
  }

  Word lend(std::byte* address, const LoanTerms& terms, const std::shared_ptr<void>& keep_alive = nullptr) const {
    Word pointer = 0;
    inside([&](Guest& guest) { pointer = guest.lend_fixed(address, terms, keep_alive); });
    return pointer;
  }

  SharedMemory share(Word pointer, std::size_t size) const {
    SharedMemory memory{};
    inside([&](Guest& guest) { memory = guest.share(GuestPointer(pointer), size); });
    return memory;
  }

  bool mentions(Word candidate) const { return instance_->scan({&candidate, 1})[0]; }

  // Starts one of the probe's loops on a new thread, and returns once it is looping.
  std::future<Word> spin(const char* name, Word first = 0, Word second = 0) const {
    const Word before = call("load", {global("arrived")});
    auto result = std::async(std::launch::async, [=, this] { return call(name, {first, second}); });
    while (call("load", {global("arrived")}) == before) {
      std::this_thread::yield();
    }
    return result;
  }

  void release() const { call("store", {global("released"), 1}); }

 private:
  static Owner& shared_owner() {
    static ScriptedHost shared;
    return shared;
  }

  std::unique_ptr<Instance> instance_;
};

inline Fault fault_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Fault& fault) {
    return fault;
  }
  return {Reason::kUnavailable, "there was no fault"};
}

inline void expect_fault(Reason reason, const std::string& message, const std::function<void()>& action) {
  const Fault fault = fault_of(action);
  EXPECT_EQ(fault.what(), message);
  EXPECT_EQ(fault.reason(), reason) << fault.what();
}

class ProbeTest : public ::testing::Test {
 protected:
  // Expects a fault that ends the instance, and then that a successor works.
  void expect_end(Reason reason, const std::string& message, const std::function<void()>& action) {
    expect_fault(reason, message, action);
    EXPECT_TRUE(probe->has_ended());
    replace();
    EXPECT_EQ(probe.call("count"), 8);
  }

  // Also takes up changes to `limits`.
  void replace() { probe = Probe(*code, probe.get()); }

  FixedAuthority authority;
  Limits& limits = authority.granted.limits;
  std::unique_ptr<SandboxClass> code = load(kProbePath, authority);
  Probe probe{*code};
};

}  // namespace cheri_jni::capability::testing

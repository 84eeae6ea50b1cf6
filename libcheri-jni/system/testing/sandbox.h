// A sandbox that makes whatever system call a test asks for. Each test program links one kind.
#pragma once

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::system_calls {

// Stands in for the policy's owner and for the application, and records what each is asked, as "write /a/b".
class TestAuthority final : public Authority {
 public:
  [[nodiscard]] const Policy& policy() const override { return granted; }
  [[nodiscard]] bool is_learning() const override { return learning; }
  bool learn_or_deny(const Request& request) override;

  using Application = std::function<bool(const Request&)>;
  void set_application(Application application);
  bool has_application();
  bool ask_application(const Request& request);

  // Each forgets what it gives.
  std::vector<std::string> take_ungranted();
  std::vector<std::string> take_questions();

  Policy granted;
  bool learning = false;

 private:
  std::mutex mutex_;
  Application application_;
  std::vector<std::string> ungranted_;
  std::vector<std::string> questions_;
};

struct TestCall {
  Word number = 0;
  std::array<Word, 6> words{};
  std::array<bool, 6> is_pointer{};  // Such a word is an offset in `memory`.
  std::vector<std::byte> memory;
};

class TestSandbox {
 public:
  static std::unique_ptr<TestSandbox> create(TestAuthority& authority);

  virtual ~TestSandbox() = default;

  // Gives the result or -errno. Strings are copied in. What other pointers point to is copied in and out.
  template <typename... Arguments>
  std::int64_t call(Word number, const Arguments&... arguments) {
    TestCall request{number, {}, {}, {}};
    std::size_t index = 0;
    (copy_in(request, index++, arguments), ...);
    const std::int64_t result = run(request);
    index = 0;
    (copy_out(request, index++, arguments), ...);
    return result;
  }

  // Where the sandbox finds a call's first pointer argument, for structures that point into themselves.
  virtual Word first_argument_address() = 0;

  // Makes calls that wait give up, as happens when an instance ends.
  virtual void end() = 0;

 protected:
  virtual std::int64_t run(TestCall& request) = 0;

 private:
  static void add_bytes(TestCall& request, std::size_t index, const void* bytes, std::size_t size);

  template <typename T>
  static void copy_in(TestCall& request, std::size_t index, const T& argument) {
    if constexpr (std::is_convertible_v<T, std::string>) {
      const std::string_view text = argument;
      add_bytes(request, index, std::string(text).c_str(), text.size() + 1);
    } else if constexpr (std::is_pointer_v<T>) {
      add_bytes(request, index, argument, sizeof(std::remove_pointer_t<T>));
    } else {
      request.words[index] = static_cast<Word>(argument);
    }
  }

  template <typename T>
  static void copy_out(const TestCall& request, std::size_t index, const T& argument) {
    if constexpr (std::is_pointer_v<T> && !std::is_convertible_v<T, std::string>) {
      std::memcpy(argument, &request.memory[request.words[index]], sizeof(std::remove_pointer_t<T>));
    }
  }
};

// Lowers one of this process's limits for as long as it lives.
class LoweredLimit {
 public:
  LoweredLimit(int resource, rlim_t value) : resource_(resource) {
    getrlimit(resource, &previous_);
    const rlimit lowered{value, previous_.rlim_max};
    EXPECT_EQ(setrlimit(resource, &lowered), 0);
  }
  ~LoweredLimit() { setrlimit(resource_, &previous_); }

 private:
  int resource_;
  rlimit previous_{};
};

// Makes a directory with in/file and out/ in it, and beside them the file `secret`.
class SandboxTest : public testing::Test {
 protected:
  SandboxTest();
  ~SandboxTest() override;

  // The sandbox starts at the first call, so a test sets its policy before that.
  template <typename... Arguments>
  std::int64_t call(Word number, const Arguments&... arguments) {
    return sandbox().call(number, arguments...);
  }
  TestSandbox& sandbox();
  void restart() { sandbox_.reset(); }

  // Grants read=in and write=out.
  void grant_directories();

  [[nodiscard]] std::string at(const std::string& name) const { return root_ + "/" + name; }
  void put(const std::string& name, const std::string& bytes) const;
  void put_link(const std::string& name, const std::string& target) const;
  [[nodiscard]] std::string contents(const std::string& name) const;
  [[nodiscard]] bool has(const std::string& name) const;

  // Has the sandbox open and read a file. Gives the name of the error, as "EACCES", if it cannot.
  std::string sandbox_reads(const std::string& path);

  TestAuthority authority_;
  std::string root_;

 private:
  std::unique_ptr<TestSandbox> sandbox_;
};

}  // namespace cheri_jni::system_calls

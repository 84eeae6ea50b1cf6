// Writing seccomp rules, with libseccomp.
#pragma once

#include <linux/filter.h>
#include <seccomp.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

namespace cheri_jni::confinement {

using Condition = scmp_arg_cmp;

// The bits of an argument that `mask` selects are `value`.
constexpr Condition bits_are(unsigned argument, std::uint64_t mask, std::uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

// For an int: the kernel ignores the upper half of its register.
constexpr Condition equals(unsigned argument, std::uint32_t value) { return bits_are(argument, UINT32_MAX, value); }
constexpr Condition lacks(unsigned argument, std::uint64_t flag) { return bits_are(argument, flag, 0); }
constexpr Condition is_null(unsigned argument) { return {argument, SCMP_CMP_EQ, 0, 0}; }

// Throws SetupError.
class FilterBuilder {
 public:
  FilterBuilder();

  void allow(std::initializer_list<int> calls);

  // If all of the conditions hold.
  void allow_if(int call, std::initializer_list<Condition> conditions);
  void allow_values(int call, unsigned argument, std::initializer_list<std::uint32_t> values);

  // Without running the call or troubling the supervisor.
  void fail(std::initializer_list<int> calls, int error_number);

  [[nodiscard]] std::vector<sock_filter> compile() const;

 private:
  void add(std::uint32_t action, int call, std::initializer_list<Condition> conditions);

  std::unique_ptr<void, decltype(&seccomp_release)> context_;
};

}  // namespace cheri_jni::confinement

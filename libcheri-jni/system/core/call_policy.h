// The check on system calls that the policy and the application know by name.
#pragma once

#include <string_view>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/caller.h"

namespace cheri_jni::system_calls {

class CallPolicy;

// The number of a call that the sandbox may make.
using PermittedCall = Verified<Word, CallPolicy>;

enum class Offer : std::uint8_t {
  kUnasked,  // Not even the application is asked.
  kAlways,
  kByGrant,  // Policy::system_calls must have the call's name.
};

class CallPolicy {
 public:
  // Throws ENOSYS if a grant is missing, and EPERM if the application refuses.
  static PermittedCall permit(Authority& authority, Caller& caller, Word number, std::string_view name, Offer offer);

 private:
  static PermittedCall approved(Approval /*approval*/, Word number) { return PermittedCall(number); }
};

}  // namespace cheri_jni::system_calls

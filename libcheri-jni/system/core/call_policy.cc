#include "libcheri-jni/system/core/call_policy.h"

#include <algorithm>

namespace cheri_jni::system_calls {

PermittedCall CallPolicy::permit(Authority& authority, Caller& caller, Word number, std::string_view name,
                                 Offer offer) {
  if (offer == Offer::kUnasked) {
    return PermittedCall(number);
  }
  if (offer == Offer::kByGrant) {
    const std::vector<std::string>& granted = authority.policy().system_calls;
    require(std::ranges::find(granted, name) != granted.end() ||
                authority.learn_or_deny({Request::Kind::kSystemCall, std::string(name)}),
            ENOSYS);
  }
  return approved(caller.ask_application(Request::Kind::kSystemCall, name), number);
}

}  // namespace cheri_jni::system_calls

#include "jvm/boundary/access/name_budget.h"

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {

void NameBudget::check(const std::string& name) {
  {
    const std::lock_guard lock(mutex_);
    if (spent_ < kBudget || charged_.contains(name)) {
      return;
    }
  }
  if (!code_.contains_string(name)) {
    fail(Reason::kLimitExceeded,
         "the sandbox has asked for thousands of missing classes or array classes, and may now ask only for those that "
         "its library names");
  }
}

void NameBudget::charge(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (spent_ < kBudget && charged_.insert(name).second) {
    spent_ += 1 + name.find_first_not_of('[');
  }
}

}  // namespace cheri_jni::boundary

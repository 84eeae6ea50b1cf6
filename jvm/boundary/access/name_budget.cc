#include "jvm/boundary/access/name_budget.h"

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {

bool NameBudget::has_room_for(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return spent_ < kBudget || charged_.contains(name);
}

AffordableName NameBudget::afford(std::string name) {
  if (!has_room_for(name) && !code_.contains_string(name)) {
    fail(Reason::kLimitExceeded,
         "the sandbox has asked for thousands of missing classes or array classes, and may now ask only for those that "
         "its library names");
  }
  AffordableName affordable(std::move(name));
  if (affordable.text.starts_with('[')) {
    charge(affordable);
  }
  return affordable;
}

void NameBudget::charge(const AffordableName& name) {
  const std::lock_guard lock(mutex_);
  if (spent_ < kBudget && charged_.insert(name.text).second) {
    spent_ += 1 + name.text.find_first_not_of('[');
  }
}

}  // namespace cheri_jni::boundary

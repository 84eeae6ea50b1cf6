// How an instance's own threads reach its owner, until the instance is destroyed.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "libcheri-jni/compartment.h"

namespace cheri_jni::binary {

// Once it is cut, calls do nothing. Thread-safe.
class OwnerLink final : public Owner {
 public:
  explicit OwnerLink(Owner& owner) : owner_(&owner) {}

  void adopt_thread(const std::function<void(Host&)>& serve) override {
    with_owner([&](Owner& owner) { owner.adopt_thread(serve); });
  }
  bool wants_requests() override {
    const std::lock_guard lock(mutex_);
    return owner_ == nullptr || owner_->wants_requests();
  }
  void report(const Fault& fault) override {
    with_owner([&](Owner& owner) { owner.report(fault); });
  }

  // Waits for other threads to return from the owner. Says whether this thread has yet to.
  bool cut() {
    std::unique_lock lock(mutex_);
    owner_ = nullptr;
    const auto is_this_thread = [](std::thread::id user) { return user == std::this_thread::get_id(); };
    left_.wait(lock, [&] { return std::ranges::all_of(users_, is_this_thread); });
    return !users_.empty();
  }

 private:
  void with_owner(const std::function<void(Owner&)>& action) {
    std::unique_lock lock(mutex_);
    Owner* owner = owner_;
    if (owner == nullptr) {
      return;
    }
    users_.push_back(std::this_thread::get_id());
    lock.unlock();
    const std::shared_ptr<void> leave(nullptr, [this](void*) {
      const std::lock_guard relock(mutex_);
      users_.erase(std::ranges::find(users_, std::this_thread::get_id()));
      left_.notify_all();
    });
    action(*owner);
  }

  std::mutex mutex_;
  std::condition_variable left_;
  Owner* owner_;
  std::vector<std::thread::id> users_;
};

}  // namespace cheri_jni::binary

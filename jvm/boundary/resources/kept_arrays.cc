#include "jvm/boundary/resources/kept_arrays.h"

namespace cheri_jni::boundary {

void KeptArrays::add(std::uint64_t thread, std::shared_ptr<KeptArray> array) {
  const std::lock_guard lock(mutex_);
  quota_.admit(array->epoch);
  by_thread_.emplace(thread, std::move(array));
  size_ = by_thread_.size();
}

std::vector<std::shared_ptr<KeptArray>> KeptArrays::of_thread(std::uint64_t thread) {
  std::vector<std::shared_ptr<KeptArray>> arrays;
  const std::lock_guard lock(mutex_);
  for (auto [each, end] = by_thread_.equal_range(thread); each != end; ++each) {
    arrays.push_back(each->second);
  }
  return arrays;
}

[[gnu::noinline]] bool KeptArrays::remove(const Entry& entry) {
  std::shared_ptr<KeptArray> removed;  // Let go after the lock.
  const std::lock_guard lock(mutex_);
  for (auto [each, end] = by_thread_.equal_range(entry.thread); each != end; ++each) {
    if (each->second->pointer == entry.pointer) {
      removed = std::move(each->second);
      by_thread_.erase(each);
      size_ = by_thread_.size();
      quota_.release();
      return true;
    }
  }
  return false;
}

std::vector<KeptArrays::Entry> KeptArrays::list() {
  std::vector<Entry> entries;
  const std::lock_guard lock(mutex_);
  entries.reserve(by_thread_.size());
  for (const auto& [thread, array] : by_thread_) {
    entries.push_back({thread, array->pointer});
  }
  return entries;
}

}  // namespace cheri_jni::boundary

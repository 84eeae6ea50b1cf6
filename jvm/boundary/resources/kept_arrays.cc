#include "jvm/boundary/resources/kept_arrays.h"

namespace cheri_jni::boundary {

void KeptArrays::add(std::uint64_t thread, std::shared_ptr<KeptArray> array) {
  const std::lock_guard lock(mutex_);
  by_thread_.emplace(thread, Quota::Counted<std::shared_ptr<KeptArray>>{quota_.admit(array->epoch), std::move(array)});
  size_ = by_thread_.size();
}

std::vector<std::shared_ptr<KeptArray>> KeptArrays::of_thread(std::uint64_t thread) {
  std::vector<std::shared_ptr<KeptArray>> arrays;
  const std::lock_guard lock(mutex_);
  for (auto [each, end] = by_thread_.equal_range(thread); each != end; ++each) {
    arrays.push_back(each->second.value);
  }
  return arrays;
}

[[gnu::noinline]] bool KeptArrays::remove(const Entry& entry) {
  std::shared_ptr<KeptArray> removed;  // Let go after the lock.
  const std::lock_guard lock(mutex_);
  for (auto [each, end] = by_thread_.equal_range(entry.thread); each != end; ++each) {
    if (each->second.value->pointer == entry.pointer) {
      removed = std::move(each->second.value);
      by_thread_.erase(each);
      size_ = by_thread_.size();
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
    entries.push_back({thread, array.value->pointer});
  }
  return entries;
}

}  // namespace cheri_jni::boundary

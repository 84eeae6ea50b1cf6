#include "libcheri-jni/system/descriptor_table.h"

#include <fcntl.h>

#include <algorithm>

#include "libcheri-jni/system/caller.h"
#include "libcheri-jni/system/paths.h"

namespace cheri_jni::system_calls {

DescriptorTable::DescriptorTable() {
  using enum OpenFile::Kind;
  for (const auto stream : {kStandardInput, kStandardOutput, kStandardError}) {
    slots_.push_back({std::make_shared<OpenFile>(stream), false});
  }
}

DescriptorTable::Slot& DescriptorTable::open_slot(int number) {
  require(number >= 0 && number < std::ssize(slots_) && slots_[number].file != nullptr, EBADF);
  return slots_[number];
}

std::shared_ptr<OpenFile> DescriptorTable::get(int number) {
  const std::lock_guard lock(mutex_);
  return open_slot(number).file;
}

std::shared_ptr<OpenFile> DescriptorTable::find(int number) {
  const std::lock_guard lock(mutex_);
  return number >= 0 && number < std::ssize(slots_) ? slots_[number].file : nullptr;
}

int DescriptorTable::add(std::shared_ptr<OpenFile> file, bool close_on_exec, int lowest) {
  require(lowest >= 0 && lowest < kCapacity, EINVAL);
  const std::lock_guard lock(mutex_);
  int number = lowest;
  while (number < std::ssize(slots_) && slots_[number].file != nullptr) {
    ++number;
  }
  require(number < kCapacity, EMFILE);
  slots_.resize(std::max<std::size_t>(slots_.size(), number + 1));
  slots_[number] = {std::move(file), close_on_exec};
  return number;
}

void DescriptorTable::replace(int number, std::shared_ptr<OpenFile> file, bool close_on_exec) {
  exchange(number, {std::move(file), close_on_exec}, false);
}

void DescriptorTable::close(int number) { exchange(number, {}, true); }

void DescriptorTable::exchange(int number, Slot slot, bool must_be_open) {
  require(number >= 0 && number < kCapacity, EBADF);
  decltype(lock_holders_)::node_type released;  // Closing can block, so this and `slot` outlive the lock.
  const std::lock_guard lock(mutex_);
  slots_.resize(std::max<std::size_t>(slots_.size(), number + 1));
  std::swap(must_be_open ? open_slot(number) : slots_[number], slot);
  if (slot.file != nullptr) {
    released = lock_holders_.extract(slot.file->identity());
  }
}

bool DescriptorTable::is_close_on_exec(int number) {
  const std::lock_guard lock(mutex_);
  return open_slot(number).close_on_exec;
}

void DescriptorTable::set_close_on_exec(int number, bool value) {
  const std::lock_guard lock(mutex_);
  open_slot(number).close_on_exec = value;
}

// The kernel's POSIX locks belong to the JVM as a whole, so they would not keep two instances apart. Its locks on open
// file descriptions would keep one instance's descriptors apart, which SQLite does not expect. One description for each
// instance and file gives each instance the locks of a process. Nothing is read or written through it.
std::shared_ptr<OpenFile> DescriptorTable::lock_holder(const OpenFile& file, const std::function<bool()>& may_write) {
  const std::lock_guard lock(mutex_);
  if (const auto found = lock_holders_.find(file.identity()); found != lock_holders_.end()) {
    return found->second;
  }
  // If another thread has closed the file meanwhile, nothing would ever release the holder.
  require(std::any_of(slots_.begin(), slots_.end(), [&](const Slot& slot) { return slot.file.get() == &file; }), EBADF);
  const std::string alias = alias_of(file.get());
  Descriptor holder(open(alias.c_str(), (may_write() ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_CLOEXEC));
  if (!holder.is_open()) {
    holder = Descriptor(checked(fcntl(file.get(), F_DUPFD_CLOEXEC, 0)));
  }
  return lock_holders_.emplace(file.identity(), std::make_shared<OpenFile>(std::move(holder), false)).first->second;
}

}  // namespace cheri_jni::system_calls

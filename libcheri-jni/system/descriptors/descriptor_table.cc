#include "libcheri-jni/system/descriptors/descriptor_table.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>

#include "libcheri-jni/system/files/paths.h"
#include "libcheri-jni/system/io/standard_streams.h"

namespace cheri_jni::system_calls {

DescriptorTable::DescriptorTable(std::string_view sandbox) : sandbox_(sandbox) {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    slots_[stream].file = std::make_shared<OpenFile>(stream);
  }
}

DescriptorTable::Slot& DescriptorTable::open_slot(GuestDescriptor number) {
  const auto found = slots_.find(number.unchecked());
  if (found == slots_.end()) {
    fail_for_unheld_number(number.unchecked());
  }
  return found->second;
}

std::shared_ptr<OpenFile> DescriptorTable::get(GuestDescriptor number) {
  const std::lock_guard lock(mutex_);
  return open_slot(number).file;
}

std::shared_ptr<OpenFile> DescriptorTable::find(GuestDescriptor number) {
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(number.unchecked());
  return found == slots_.end() ? nullptr : found->second.file;
}

int DescriptorTable::add(std::shared_ptr<OpenFile> file, bool close_on_exec, int lowest) {
  const std::lock_guard lock(mutex_);
  for (int number = lowest;; ++number) {
    ReservedNumber reserved;
    if (number > STDERR_FILENO) {
      reserved = ReservedNumber::first_from(number);
      number = reserved.get();
    }
    const auto [slot, is_new] = slots_.try_emplace(number);
    if (is_new) {
      slot->second = {std::move(reserved), std::move(file), close_on_exec};
      return number;
    }
  }
}

void DescriptorTable::replace(GuestDescriptor target, std::shared_ptr<OpenFile> file, bool close_on_exec) {
  const int number = target.between(0, INT_MAX).value_or(-1);
  require(number >= 0, EBADF);
  std::unique_lock lock(mutex_);
  if (number > STDERR_FILENO && !slots_.contains(number)) {
    slots_.emplace(number, Slot{ReservedNumber::exactly(number), nullptr});
  }
  Slot& slot = slots_[number];
  slot.close_on_exec = close_on_exec;
  if (auto replaced = std::exchange(slot.file, std::move(file))) {
    drop(number, replaced, lock);
  }
}

void DescriptorTable::close(GuestDescriptor number) {
  std::unique_lock lock(mutex_);
  auto file = std::move(open_slot(number).file);
  slots_.erase(number.unchecked());
  drop(number.unchecked(), file, lock);
}

void DescriptorTable::drop(int number, const std::shared_ptr<OpenFile>& file, std::unique_lock<std::mutex>& lock) {
  const auto holder = lock_holders_.extract(file->identity());
  lock.unlock();
  if (file->stream() == number) {
    log_stream_change(sandbox_, number);
  }
  if (file.use_count() == 1) {
    file->mark_closed_by_sandbox();
  }
  if (holder && holder.mapped().use_count() == 1) {
    holder.mapped()->mark_closed_by_sandbox();
  }
}

bool DescriptorTable::is_close_on_exec(GuestDescriptor number) {
  const std::lock_guard lock(mutex_);
  return open_slot(number).close_on_exec;
}

void DescriptorTable::set_close_on_exec(GuestDescriptor number, bool value) {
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
  require(std::ranges::any_of(slots_, [&](const auto& slot) { return slot.second.file.get() == &file; }), EBADF);
  auto share = DescriptorShare::take();
  const std::string alias = alias_of(file.get());
  Descriptor holder(open(alias.c_str(), (may_write() ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_CLOEXEC));
  if (!holder.is_open()) {
    holder = Descriptor(checked(fcntl(file.get(), F_DUPFD_CLOEXEC, 0)));
  }
  return lock_holders_.emplace(file.identity(), std::make_shared<OpenFile>(std::move(holder), false, std::move(share)))
      .first->second;
}

}  // namespace cheri_jni::system_calls

#include "libcheri-jni/system/descriptors/descriptor_table.h"

#include <fcntl.h>
#include <sys/select.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <unordered_map>

#include "libcheri-jni/system/core/jvm_locks.h"
#include "libcheri-jni/system/files/paths.h"
#include "libcheri-jni/system/io/standard_streams.h"

namespace cheri_jni::system_calls {
namespace {

// Beyond this many, a sandbox's close releases Java's locks, as on plain JNI.
constexpr std::size_t kMostKeptFiles = 256;

// Who holds each number. The mutex is taken after a table's. Sandboxes may still run while the process exits.
[[clang::no_destroy]] std::mutex holders_mutex;
[[clang::no_destroy]] std::unordered_map<int, std::weak_ptr<DescriptorTable>> holders;

std::shared_ptr<DescriptorTable> holder_of(int number) {
  const std::lock_guard lock(holders_mutex);
  const auto found = holders.find(number);
  return found == holders.end() ? nullptr : found->second.lock();
}

// A number for `file` from `lowest` up. Those that select can use are left for sandboxes' numbers once they are scarce.
Descriptor take_number(OpenFile& file, int lowest, int limit) {
  const int own = file.get();
  if (own >= lowest && own >= FD_SETSIZE / 4 && own < FD_SETSIZE && limit > 4 * FD_SETSIZE) {
    return file.exchange_descriptor(duplicate_from(own, FD_SETSIZE));
  }
  return duplicate_from(file.underlying(), lowest);
}

// False if something in the JVM has closed the number unseen, and perhaps opened a file of its own there. A standard
// stream may have been redirected since.
bool still_names(const HeldNumber& held, const OpenFile& file) {
  const int number = held.descriptor.get();
  return number >= 0 &&
         (file.is_standard_stream() ? fcntl(number, F_GETFD) == FD_CLOEXEC : is_duplicate(file.get(), number));
}

// For a number that is not used after all.
[[noreturn]] void refuse_number(HeldNumber held, const OpenFile& file, const char* action, int error_number) {
  close_keeping_jvm_locks(std::move(held.descriptor), std::move(held.share), file.is_javas());
  refuse(action, error_number);
}

}  // namespace

DescriptorTable::DescriptorTable(const Authority& authority, TableOptions options)
    : authority_(&authority), sandbox_(authority.policy().name), options_(std::move(options)) {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    slots_[stream].file = std::make_shared<OpenFile>(stream);
  }
}

DescriptorTable::~DescriptorTable() {
  std::vector<HeldNumber> to_retire;
  while (!slots_.empty()) {
    dispose(extract(slots_.begin()->first), true, to_retire);
  }
  retire_numbers(authority_, sandbox_, std::move(to_retire));
}

std::shared_ptr<OpenFile> DescriptorTable::find(GuestDescriptor number) {
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(number.unchecked());
  return found == slots_.end() ? nullptr : found->second.file;
}

// A slot that is there already has lost its number to a close that was not noted.
void DescriptorTable::insert(int number, Slot slot) {
  static_cast<void>(slots_[number].number.descriptor.release());
  std::swap(slots_[number], slot);
  if (number > STDERR_FILENO) {
    const std::lock_guard lock(holders_mutex);
    holders.insert_or_assign(number, weak_from_this());
  }
}

DescriptorTable::Slot DescriptorTable::extract(int number) {
  auto node = slots_.extract(number);
  if (node.empty()) {
    return {};
  }
  const std::lock_guard lock(holders_mutex);
  const auto self = weak_from_this();
  if (const auto found = holders.find(number);
      found != holders.end() && !found->second.owner_before(self) && !self.owner_before(found->second)) {
    holders.erase(found);
  }
  return std::move(node.mapped());
}

int DescriptorTable::add(std::shared_ptr<OpenFile> file, bool close_on_exec, int lowest) {
  const std::lock_guard lock(mutex_);
  // Programs close a standard stream so that the next file takes its place.
  for (int number = lowest; number <= STDERR_FILENO; ++number) {
    if (!slots_.contains(number)) {
      insert(number, {{}, std::move(file), close_on_exec});
      return number;
    }
  }
  const int limit = descriptor_limit();
  HeldNumber held{{}, DescriptorShare::take()};
  held.descriptor = take_number(*file, std::max(lowest, options_.lowest_number), limit);
  const int number = held.descriptor.get();
  // However much of the rest Java holds, a sandbox cannot take its last descriptors.
  if (number >= limit - limit / 8) {
    refuse_number(std::move(held), *file, "have a descriptor in the last eighth of the JVM's limit on open files",
                  EMFILE);
  }
  insert(number, {std::move(held), std::move(file), close_on_exec});
  return number;
}

void DescriptorTable::replace(GuestDescriptor target, std::shared_ptr<OpenFile> file, bool close_on_exec) {
  constexpr const char* kTaken = "duplicate a descriptor onto a number that the JVM uses";
  const int number = target.index_below(descriptor_limit()).value_or(-1);
  require(number >= 0, EBADF);
  if (number > STDERR_FILENO && number < options_.lowest_number) {
    refuse(kTaken, EBADF);
  }
  std::unique_lock lock(mutex_);
  // It stays listed as this table's, so that a close by Java waits for the lock, and cannot free the number meanwhile.
  auto node = slots_.extract(number);
  Slot old = node.empty() ? Slot() : std::move(node.mapped());
  HeldNumber held = std::move(old.number);
  if (old.file != nullptr && still_names(held, *old.file)) {
    dup3(file->underlying(), number, O_CLOEXEC);
  } else if (number > STDERR_FILENO) {
    static_cast<void>(held.descriptor.release());
    if (fcntl(number, F_GETFD) >= 0) {
      refuse(kTaken, EBADF);
    }
    held = {{}, DescriptorShare::take()};
    held.descriptor = duplicate_from(file->underlying(), number);
    if (held.descriptor.get() != number) {
      refuse_number(std::move(held), *file, kTaken, EBADF);
    }
  }
  insert(number, {std::move(held), std::move(file), close_on_exec});
  lock.unlock();
  close_slot(number, std::move(old));
}

bool DescriptorTable::close(GuestDescriptor number) {
  std::unique_lock lock(mutex_);
  Slot slot = extract(number.unchecked());
  lock.unlock();
  const bool was_held = slot.file != nullptr;
  close_slot(number.unchecked(), std::move(slot));
  return was_held;
}

bool DescriptorTable::forget(int number) {
  std::unique_lock lock(mutex_);
  Slot slot = extract(number);
  lock.unlock();
  const bool is_kept =
      slot.file != nullptr && --slot.number.times_given_to_java > 0 && still_names(slot.number, *slot.file);
  if (slot.file != nullptr) {
    if (!is_kept) {
      static_cast<void>(slot.number.descriptor.release());
    }
    if (options_.on_closed_by_java) {
      options_.on_closed_by_java(number);
    }
    slot.file->mark_closed_by_sandbox();
    close_slot(number, std::move(slot));
  }
  return !is_kept;
}

void DescriptorTable::close_slot(int number, Slot slot) {
  if (slot.file == nullptr) {
    return;
  }
  if (slot.file->stream() == number) {
    log_stream_change(sandbox_, number);
  }
  std::unique_lock lock(mutex_);
  const auto holder = lock_holders_.extract(slot.file->identity());
  lock.unlock();
  if (holder && holder.mapped().use_count() == 1) {
    holder.mapped()->mark_closed_by_sandbox();
  }
  std::vector<HeldNumber> to_retire;
  dispose(std::move(slot), false, to_retire);
  retire_numbers(authority_, sandbox_, std::move(to_retire));
}

void DescriptorTable::dispose(Slot slot, bool is_ending, std::vector<HeldNumber>& to_retire) const {
  OpenFile& file = *slot.file;
  HeldNumber& held = slot.number;
  if (is_ending && file.kind() == OpenFile::Kind::kSocket && !file.is_javas()) {
    const linger never{};
    setsockopt(file.get(), SOL_SOCKET, SO_LINGER, &never, sizeof never);
  }
  const bool keeps_locks = file.kind() == OpenFile::Kind::kStored &&
                           (is_ending || (options_.close_keeps_jvm_locks && count_kept_files() < kMostKeptFiles)) &&
                           is_locked_by_jvm(file.get());
  if (!keeps_locks && slot.file.use_count() == 1) {
    file.mark_closed_by_sandbox();
  }
  if (!still_names(held, file)) {
    static_cast<void>(held.descriptor.release());
  } else if (keeps_locks && held.times_given_to_java == 0) {
    close_keeping_jvm_locks(std::move(held.descriptor), std::move(held.share), file.is_javas());
  } else if (is_ending || held.times_given_to_java > 0) {
    to_retire.push_back(std::move(held));
  }
}

std::vector<int> DescriptorTable::numbers_between(unsigned first, unsigned last) {
  const std::lock_guard lock(mutex_);
  std::vector<int> numbers;
  for (const auto& [number, slot] : slots_) {
    if (std::cmp_less_equal(first, number) && std::cmp_less_equal(number, last)) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

bool DescriptorTable::is_close_on_exec(GuestDescriptor number) {
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(number.unchecked());
  return found != slots_.end() && found->second.close_on_exec;
}

bool DescriptorTable::set_close_on_exec(GuestDescriptor number, bool value) {
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(number.unchecked());
  if (found != slots_.end()) {
    found->second.close_on_exec = value;
  }
  return found != slots_.end();
}

bool DescriptorTable::count_given_to_java(int number, int change) {
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(number);
  if (found == slots_.end() || found->second.file->is_standard_stream()) {
    return false;
  }
  int& count = found->second.number.times_given_to_java;
  if (count + change < 0 || count + change == INT_MAX) {
    return false;
  }
  count += change;
  return true;
}

void DescriptorTable::count_as_in_transit(std::size_t count) {
  std::vector<DescriptorShare> shares(count);
  std::ranges::generate(shares, DescriptorShare::take);
  const std::lock_guard lock(mutex_);
  std::ranges::move(shares, std::back_inserter(in_transit_));
}

void DescriptorTable::count_as_arrived(std::size_t count) {
  const std::lock_guard lock(mutex_);
  in_transit_.resize(in_transit_.size() - std::min(count, in_transit_.size()));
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
    holder = duplicate_from(file.get(), 0);
  }
  return lock_holders_.emplace(file.identity(), std::make_shared<OpenFile>(std::move(holder), std::move(share)))
      .first->second;
}

bool is_sandbox_number(int number) { return holder_of(number) != nullptr; }

bool note_close_by_java(int number) {
  const auto table = holder_of(number);
  return table != nullptr ? table->forget(number) : !keep_retired_number_for_java(number);
}

bool give_number_to_java(const Authority& sandbox, int number) {
  const auto table = holder_of(number);
  return table != nullptr && table->is_of(sandbox) && table->count_given_to_java(number, 1);
}

bool take_number_from_java(const Authority& sandbox, int number) {
  const auto table = holder_of(number);
  return table != nullptr ? table->is_of(sandbox) && table->count_given_to_java(number, -1)
                          : release_retired_number_of_java(&sandbox, number);
}

}  // namespace cheri_jni::system_calls

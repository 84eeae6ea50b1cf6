#include "libcheri-jni/binary/process/confinement/descriptor_numbers.h"

#include <sys/resource.h>

#include <algorithm>
#include <climits>

#include "libcheri-jni/abi/process_descriptors.h"
#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/io/standard_streams.h"

namespace cheri_jni::confinement {

using system_calls::refuse;
using system_calls::require;
using system_calls::ReservedNumber;

DescriptorNumbers::DescriptorNumbers(std::string_view sandbox, pid_t process) : sandbox_(sandbox), process_(process) {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    held_[stream].stream = stream;
  }
}

DescriptorNumbers::Stream DescriptorNumbers::stream(GuestInteger<int> number) {
  const std::lock_guard lock(mutex_);
  const auto found = held_.find(number.unchecked());
  if (found == held_.end()) {
    system_calls::fail_for_unheld_number(number.unchecked());
  }
  return found->second.stream;
}

int DescriptorNumbers::process_limit() const {
  rlimit limit{};
  system_calls::checked(prlimit(process_, RLIMIT_NOFILE, nullptr, &limit));
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur, system_calls::descriptor_limit()));
}

int DescriptorNumbers::reserve(GuestInteger<int> wanted, Stream stream) {
  const int limit = process_limit();
  const int lowest = system_calls::require_up_to(wanted, std::max(limit - 1, 0));
  const std::lock_guard lock(mutex_);
  // Programs close a standard stream so that the next file takes its place.
  for (int number = lowest; number <= STDERR_FILENO; ++number) {
    if (held_.try_emplace(number, Entry{{}, stream}).second) {
      return number;
    }
  }
  // The kernel puts new descriptors at the very lowest numbers for a moment, so those come last.
  for (const int start : {int{CHERI_JNI_FIRST_UNCHECKED_NUMBER}, int{CHERI_JNI_STREAM_NUMBER_PERIOD},
                          int{CHERI_JNI_FIRST_LIBRARY_NUMBER}}) {
    if (const auto number = reserve_between(std::max(lowest, start), limit, stream)) {
      return *number;
    }
  }
  refuse("have another descriptor, as no number under its limit on open files is free in the JVM", EMFILE);
}

std::optional<int> DescriptorNumbers::reserve_between(int lowest, int limit, Stream stream) {
  // Those that the sandbox holds are taken in the JVM too, so the kernel skips them, however many there are.
  const auto fits = [&](int number) { return cheri_jni_is_stream_number(number) == stream.has_value(); };
  for (int number = lowest; number < limit; ++number) {
    if (!fits(number)) {
      continue;
    }
    ReservedNumber reserved;
    try {
      reserved = ReservedNumber::first_from(number);
    } catch (const system_calls::CallError& error) {
      if (error.number != EMFILE) {
        throw;
      }
      break;
    }
    number = reserved.get();
    if (number < limit && fits(number) && !held_.contains(number)) {
      held_.emplace(number, Entry{std::move(reserved), stream});
      return number;
    }
  }
  return std::nullopt;
}

int DescriptorNumbers::reserve_exactly(GuestInteger<int> wanted, Stream stream) {
  const int number = wanted.index_below(process_limit()).value_or(-1);
  require(number >= 0, EBADF);
  if (stream && !cheri_jni_is_stream_number(number)) {
    refuse("duplicate a standard stream onto a number of its own choice, other than 0, 1 or 2", EBADF);
  }
  const std::lock_guard lock(mutex_);
  if (number > STDERR_FILENO && !held_.contains(number)) {
    if (number < CHERI_JNI_FIRST_LIBRARY_NUMBER) {
      refuse("duplicate a descriptor onto a number from 3 to 7", EBADF);
    }
    held_.emplace(number, Entry{ReservedNumber::exactly(number), std::nullopt});
  }
  if (std::exchange(held_[number].stream, stream) == number && stream != number) {
    system_calls::log_stream_change(sandbox_, number);
  }
  return number;
}

void DescriptorNumbers::release(unsigned first, unsigned last) {
  const std::lock_guard lock(mutex_);
  auto entry = held_.lower_bound(static_cast<int>(std::min<unsigned>(first, INT_MAX)));
  for (; entry != held_.end() && std::cmp_less_equal(entry->first, last); entry = held_.erase(entry)) {
    if (entry->second.stream == entry->first) {
      system_calls::log_stream_change(sandbox_, entry->first);
    }
  }
}

}  // namespace cheri_jni::confinement

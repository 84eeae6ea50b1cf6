#include "libcheri-jni/system/descriptors/retired_numbers.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::system_calls {
namespace {

// The placeholder is a link itself, so it cannot be opened again through procfs either.
constexpr int kPlaceholderFlags = O_PATH | O_NOFOLLOW;

struct RetiredNumber {
  RetiredNumber(const Authority* owner, HeldNumber number) : sandbox(owner), held(std::move(number)) {}
  RetiredNumber(const RetiredNumber&) = delete;
  RetiredNumber& operator=(const RetiredNumber&) = delete;

  // Java may have closed it, and opened a file of its own there.
  ~RetiredNumber() {
    if (!is_retired_number(held.descriptor.get())) {
      static_cast<void>(held.descriptor.release());
    }
  }

  [[nodiscard]] bool is(const Authority* owner, int number) const {
    return held.descriptor.get() == number && sandbox == owner;
  }

  const Authority* sandbox;
  HeldNumber held;
};

// Sandboxes may still run while the process exits.
[[clang::no_destroy]] std::mutex retired_mutex;
[[clang::no_destroy]] std::list<RetiredNumber> retired;  // The oldest first.

// With the mutex held.
void make_room_to_retire(const Authority* sandbox, std::string_view name, std::size_t coming) {
  const auto may_go = [&](const RetiredNumber& each) {
    return each.sandbox == sandbox && each.held.times_given_to_java == 0;
  };
  for (std::size_t count = std::ranges::count_if(retired, may_go); count > 0 && count + coming > kMostRetiredNumbers;
       --count) {
    retired.erase(std::ranges::find_if(retired, may_go));
    log_once(name, text("has left more than ", kMostRetiredNumbers,
                        " descriptors open in instances that ended. If Java still holds the number of an old one, "
                        "that may now name another file."));
  }
}

}  // namespace

void retire_numbers(const Authority* sandbox, std::string_view name, std::vector<HeldNumber> numbers) noexcept {
  if (numbers.empty()) {
    return;
  }
  const Descriptor placeholder(open("/proc/self", kPlaceholderFlags | O_CLOEXEC));
  const std::lock_guard lock(retired_mutex);
  make_room_to_retire(sandbox, name, numbers.size());
  for (HeldNumber& each : numbers) {
    const int number = each.descriptor.get();
    // Java has closed any earlier placeholder there, so this forgets it before there is one again.
    retired.remove_if([&](const RetiredNumber& earlier) { return earlier.held.descriptor.get() == number; });
    if (dup3(placeholder.get(), number, O_CLOEXEC) == number) {
      retired.emplace_back(sandbox, std::move(each));
    } else {
      log_once(name, "could not keep an old descriptor's number, which may now name another file.");
    }
  }
}

bool is_retired_number(int number) {
  struct stat link{};
  struct stat found{};
  return fcntl(number, F_GETFL) == kPlaceholderFlags && fstat(number, &found) == 0 && lstat("/proc/self", &link) == 0 &&
         found.st_dev == link.st_dev && found.st_ino == link.st_ino;
}

bool release_retired_number(const Authority* sandbox, int number) {
  const std::lock_guard lock(retired_mutex);
  const auto found = std::ranges::find_if(retired, [&](const auto& each) { return each.is(sandbox, number); });
  if (found == retired.end() || !is_retired_number(number)) {
    return false;
  }
  if (found->held.times_given_to_java == 0) {
    retired.erase(found);
  }
  return true;
}

bool release_retired_number_of_java(const Authority* sandbox, int number) {
  const std::lock_guard lock(retired_mutex);
  const auto found = std::ranges::find_if(retired, [&](const auto& each) { return each.is(sandbox, number); });
  if (found == retired.end() || found->held.times_given_to_java == 0 || !is_retired_number(number)) {
    return false;
  }
  if (--found->held.times_given_to_java == 0) {
    retired.erase(found);
  }
  return true;
}

bool keep_retired_number_for_java(int number) {
  const std::lock_guard lock(retired_mutex);
  const auto found = std::ranges::find(retired, number, [](const auto& each) { return each.held.descriptor.get(); });
  if (found == retired.end() || found->held.times_given_to_java <= 1 || !is_retired_number(number)) {
    return false;
  }
  --found->held.times_given_to_java;
  return true;
}

void release_retired_numbers(const Authority* sandbox) {
  const std::lock_guard lock(retired_mutex);
  retired.remove_if([&](const RetiredNumber& each) { return each.sandbox == sandbox; });
}

}  // namespace cheri_jni::system_calls

#include "libcheri-jni/system/descriptors/readiness_calls.h"

#include <sys/syscall.h>
#include <sys/time.h>

#include <algorithm>

namespace cheri_jni::system_calls {
namespace {

class ReadinessCall {
 public:
  ReadinessCall(DescriptorTable& table, Cancellation& cancellation, Caller& caller, const CallArguments& arguments)
      : table_(table), cancellation_(cancellation), caller_(caller), arguments_(arguments) {}

  std::int64_t poll() {
    std::vector<pollfd> entries(require_up_to(arguments_.size(1), descriptor_limit()));
    if (!entries.empty()) {
      caller_.memory().read(arguments_.pointer(0), std::as_writable_bytes(std::span(entries)));
    }
    const int milliseconds = arguments_.integer(2).unchecked();
    wait(entries, milliseconds < 0 ? Cancellation::Timeout() : std::chrono::milliseconds(milliseconds));
    if (!entries.empty()) {
      caller_.memory().write(arguments_.pointer(0), std::as_bytes(std::span(entries)));
    }
    return std::count_if(entries.begin(), entries.end(), [](const pollfd& entry) { return entry.revents != 0; });
  }

  std::int64_t select() {
    const int count = require_up_to(arguments_.integer(0), std::max(descriptor_limit(), FD_SETSIZE));
    std::array sets{load_set(1, POLLIN, count), load_set(2, POLLOUT, count), load_set(3, POLLPRI, count)};
    std::vector<pollfd> entries;
    for (int number = 0; number < count; ++number) {
      int events = 0;
      for (const Set& set : sets) {
        events |= set.has(number) ? set.event : 0;
      }
      if (events != 0) {
        table_.get(GuestDescriptor(number));  // It throws EBADF.
        entries.push_back({number, static_cast<short>(events), 0});
      }
    }
    wait(entries, load_timeout(arguments_.pointer(4)));
    std::int64_t ready = 0;
    for (Set& set : sets) {
      ready += store_set(set, entries);
    }
    return ready;
  }

 private:
  struct Set {
    GuestPointer pointer;
    short event;
    std::vector<std::uint8_t> bits;  // Empty if the pointer is null.

    [[nodiscard]] bool has(int number) const { return !bits.empty() && (bits[number / 8] >> (number % 8) & 1) != 0; }
  };

  Set load_set(std::size_t index, short event, int count) {
    Set set{arguments_.pointer(index), event, {}};
    if (!set.pointer.is_null() && count > 0) {
      set.bits.resize((count + 7) / 8);
      caller_.memory().read(set.pointer, std::as_writable_bytes(std::span(set.bits)));
    }
    return set;
  }

  // Gives how many are left in the set.
  int store_set(Set& set, const std::vector<pollfd>& entries) {
    if (set.bits.empty()) {
      return 0;
    }
    const int wanted = set.event == POLLPRI ? POLLPRI : set.event | POLLERR | POLLHUP;
    int ready = 0;
    std::fill(set.bits.begin(), set.bits.end(), 0);
    for (const pollfd& entry : entries) {
      if ((entry.events & set.event) != 0 && (entry.revents & wanted) != 0) {
        set.bits[entry.fd / 8] |= 1U << (entry.fd % 8);
        ++ready;
      }
    }
    caller_.memory().write(set.pointer, std::as_bytes(std::span(set.bits)));
    return ready;
  }

  Cancellation::Timeout load_timeout(GuestPointer from) {
    if (from.is_null()) {
      return std::nullopt;
    }
    const auto time = caller_.load<timeval>(from);
    require(time.tv_usec >= 0, EINVAL);
    return duration_of({time.tv_sec, 0}) + duration_of({time.tv_usec / 1'000'000, time.tv_usec % 1'000'000 * 1000});
  }

  // `entries` hold the sandbox's numbers.
  void wait(std::vector<pollfd>& entries, Cancellation::Timeout timeout) {
    std::vector<std::shared_ptr<OpenFile>> files;
    std::vector<pollfd> real;
    for (pollfd& entry : entries) {
      const auto& found = files.emplace_back(table_.find(GuestDescriptor(entry.fd)));
      real.push_back({found == nullptr ? -1 : std::max(found->get(), found->stream()), entry.events, 0});
      entry.revents = found == nullptr && entry.fd >= 0 ? POLLNVAL : 0;
      timeout = entry.revents != 0 ? std::chrono::nanoseconds(0) : timeout;
    }
    caller_.waiting([&] { return cancellation_.poll(real, timeout); });
    for (std::size_t i = 0; i < entries.size(); ++i) {
      entries[i].revents = static_cast<short>(entries[i].revents | real[i].revents);
    }
  }

  DescriptorTable& table_;
  Cancellation& cancellation_;
  Caller& caller_;
  const CallArguments& arguments_;
};

}  // namespace

std::optional<std::int64_t> serve_readiness_call(DescriptorTable& table, Cancellation& cancellation, Caller& caller,
                                                 Word number, const CallArguments& arguments) {
  if (number != SYS_poll && number != SYS_select) {
    return std::nullopt;
  }
  ReadinessCall call(table, cancellation, caller, arguments);
  return number == SYS_poll ? call.poll() : call.select();
}

}  // namespace cheri_jni::system_calls

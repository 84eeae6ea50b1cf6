#include "libcheri-jni/system/descriptors/readiness_calls.h"

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <algorithm>
#include <climits>

#include "libcheri-jni/arch/system_calls.h"
#include "libcheri-jni/support/kernel_calls.h"
#include "libcheri-jni/system/descriptors/java_descriptors.h"

namespace cheri_jni::system_calls {
namespace {

class ReadinessCall {
 public:
  ReadinessCall(TableCaller& caller, const CallArguments& arguments) : caller_(caller), arguments_(arguments) {}

  // Signals are the engine's matter, so the masks that some of these take are not read.
  std::optional<std::int64_t> serve(Word number) {
    // clang-format off
    switch (number) {
      case arch::kPoll:      return poll(milliseconds(2));
      case SYS_ppoll:        return with_time_left<timespec>(2, &ReadinessCall::poll);
      case arch::kSelect:    return with_time_left<timeval>(4, &ReadinessCall::select);
      case SYS_pselect6:     return with_time_left<timespec>(4, &ReadinessCall::select);
      case SYS_epoll_ctl:    return watch(arguments_.integer(1).unchecked());
      case arch::kEpollWait:
      case SYS_epoll_pwait:  return await_events(milliseconds(3));
      case SYS_epoll_pwait2: return await_events(load_timeout<timespec>(3));
      default:               return std::nullopt;
    }
    // clang-format on
  }

 private:
  using Timeout = Cancellation::Timeout;

  std::int64_t poll(Timeout timeout) {
    auto entries =
        load_array<pollfd>(caller_, arguments_.pointer(0), require_up_to(arguments_.integer(1), descriptor_limit()));
    wait(entries, timeout);
    store_array(caller_, arguments_.pointer(0), entries, entries.size());
    return std::ranges::count_if(entries, [](const pollfd& entry) { return entry.revents != 0; });
  }

  // The kernel knows an entry by its number too, which a borrowed descriptor keeps for one call only.
  int watch(int operation) {
    const auto set = caller_.file(arguments_.integer(0));
    const auto target = caller_.table().find(arguments_.integer(2));
    if (target == nullptr) {
      refuse_unheld_number(arguments_.integer(2), "watch one of Java's descriptors with epoll, other than through dup");
    }
    auto event = operation == EPOLL_CTL_DEL ? epoll_event{} : caller_.load<epoll_event>(arguments_.pointer(3));
    event.events &= ~EPOLLWAKEUP;  // It would keep the machine from suspending, if the JVM may do that.
    return checked(epoll_ctl(set->get(), operation, target->underlying(), &event));
  }

  std::int64_t await_events(Timeout timeout) {
    constexpr int kMostAtOnce = 512;
    const auto set = caller_.file(arguments_.integer(0));
    std::array<epoll_event, kMostAtOnce> events;  // NOLINT(*-member-init): only those that the kernel fills are used.
    const int room = std::min(arguments_.integer(2).unchecked(), kMostAtOnce);
    const int count = caller_.waiting([&] {
      return caller_.cancellation().blocking_for(timeout, [&](const timespec* left) {
        return is_offered(SYS_epoll_pwait2)
                   ? static_cast<int>(syscall(SYS_epoll_pwait2, set->get(), events.data(), room, left, nullptr, 0))
                   : epoll_wait(set->get(), events.data(), room, rounded_up(left));
      });
    });
    if (count > 0) {
      caller_.memory().write(arguments_.pointer(1), std::as_bytes(std::span(events).first(count)));
    }
    return count;
  }

  static int rounded_up(const timespec* time) {
    return time == nullptr ? -1
                           : static_cast<int>(std::min<std::int64_t>(
                                 std::chrono::ceil<std::chrono::milliseconds>(duration_of(*time)).count(), INT_MAX));
  }

  std::int64_t select(Timeout timeout) {
    const int count = require_up_to(arguments_.integer(0), std::max(descriptor_limit(), FD_SETSIZE));
    std::array sets{load_set(1, POLLIN, count), load_set(2, POLLOUT, count), load_set(3, POLLPRI, count)};
    std::vector<pollfd> entries;
    for (int number = 0; number < count; ++number) {
      int events = 0;
      for (const Set& set : sets) {
        events |= set.has(number) ? set.event : 0;
      }
      if (events != 0) {
        entries.push_back({number, static_cast<short>(events), 0});
      }
    }
    wait(entries, timeout);
    require(std::ranges::none_of(entries, [](const pollfd& entry) { return entry.revents == POLLNVAL; }), EBADF);
    std::int64_t ready = 0;
    for (Set& set : sets) {
      ready += store_set(set, entries);
    }
    return ready;
  }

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

  Timeout milliseconds(std::size_t index) {
    const int count = arguments_.integer(index).unchecked();
    return count < 0 ? Timeout() : std::chrono::milliseconds(count);
  }

  template <typename Time>
  Timeout load_timeout(std::size_t index) {
    if (arguments_.pointer(index).is_null()) {
      return std::nullopt;
    }
    const auto time = caller_.load<Time>(arguments_.pointer(index));
    if constexpr (std::is_same_v<Time, timeval>) {
      require(time.tv_usec >= 0, EINVAL);
      return duration_of({time.tv_sec, 0}) + duration_of({time.tv_usec / 1'000'000, time.tv_usec % 1'000'000 * 1000});
    } else {
      return duration_of(time);
    }
  }

  // Linux puts the time that was left in place of the timeout.
  template <typename Time>
  std::int64_t with_time_left(std::size_t index, std::int64_t (ReadinessCall::*call)(Timeout)) {
    const Timeout timeout = load_timeout<Time>(index);
    const auto start = std::chrono::steady_clock::now();
    const std::int64_t result = (this->*call)(timeout);
    if (timeout && timeout->count() > 0) {
      const timespec left = timespec_of(*timeout - (std::chrono::steady_clock::now() - start));
      caller_.store(arguments_.pointer(index),
                    Time{left.tv_sec, left.tv_nsec / (std::is_same_v<Time, timeval> ? 1000 : 1)});
    }
    return result;
  }

  // Null if the number is closed or refused.
  std::shared_ptr<OpenFile> find(int number) {
    try {
      return number < 0 ? nullptr : caller_.file_to_inspect(GuestDescriptor(number));
    } catch (const CallError& error) {
      report_failure(caller_.table().sandbox(), error);
      return nullptr;
    }
  }

  // `entries` hold the sandbox's numbers.
  void wait(std::vector<pollfd>& entries, Timeout timeout) {
    std::vector<std::shared_ptr<OpenFile>> files;
    std::vector<pollfd> real;
    for (pollfd& entry : entries) {
      const auto& found = files.emplace_back(find(entry.fd));
      real.push_back({found == nullptr ? -1 : found->underlying(), entry.events, 0});
      entry.revents = found == nullptr && entry.fd >= 0 ? POLLNVAL : 0;
      timeout = entry.revents != 0 ? std::chrono::nanoseconds(0) : timeout;
    }
    caller_.waiting([&] { return caller_.cancellation().poll(real, timeout); });
    for (std::size_t i = 0; i < entries.size(); ++i) {
      entries[i].revents = static_cast<short>(entries[i].revents | real[i].revents);
    }
  }

  TableCaller& caller_;
  const CallArguments& arguments_;
};

}  // namespace

std::optional<std::int64_t> serve_readiness_call(TableCaller& caller, Word number, const CallArguments& arguments) {
  return ReadinessCall(caller, arguments).serve(number);
}

}  // namespace cheri_jni::system_calls

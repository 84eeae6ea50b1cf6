#include "libcheri-jni/binary/translated/thread_calls.h"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <climits>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::translated {
namespace {

using system_calls::checked;
using system_calls::known_flags;
using system_calls::refuse;
using system_calls::require;

// For calls that often fail, where an exception would cost too much.
std::int64_t result_of(long result) { return result >= 0 ? result : -errno; }

// Only the guest waits on words in its window, or in the files that are mapped there.
std::int64_t use_futex(const GuestCall& call) {
  const int operation = call.arguments.integer(1).unchecked();
  const std::byte* word = call.place(0, sizeof(std::uint32_t));
  const auto value = [&](std::size_t argument) { return call.arguments.size(argument).unchecked(); };
  switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET: {
      const std::byte* time = call.arguments.pointer(3).is_null() ? nullptr : call.place(3, sizeof(timespec));
      call.thread.state.store(GuestThread::State::kWaiting, std::memory_order_relaxed);
      std::int64_t result = -EINTR;
      while (result == -EINTR && !call.thread.is_interrupted) {
        result = result_of(syscall(SYS_futex, word, operation, value(2), time, nullptr, value(5)));
      }
      return result;
    }
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
      return result_of(syscall(SYS_futex, word, operation, value(2), nullptr, nullptr, value(5)));
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
    case FUTEX_WAKE_OP:
      return result_of(
          syscall(SYS_futex, word, operation, value(2), value(3), call.place(4, sizeof(std::uint32_t)), value(5)));
    default:
      refuse(text("make futex call ", operation & FUTEX_CMD_MASK), ENOSYS);
  }
}

// The host's ID for a thread of the instance. Zero, and the ID of the process, name the caller.
enum class Use : bool { kLook, kChange };
pid_t host_thread(const GuestCall& call, GuestInteger<pid_t> id, Use use) {
  const GuestThread& own = call.thread;
  pid_t found = own.host_id;
  bool is_librarys = own.is_librarys;
  const auto take = [&](const GuestThread& other) { found = other.host_id, is_librarys = other.is_librarys; };
  if (id != 0 && (use == Use::kChange || id != getpid()) && !call.threads.with_thread(id, take)) {
    refuse("look at or change a thread that is not its own", EPERM);
  }
  if (use == Use::kChange && !is_librarys) {
    refuse("change how a thread of the JVM is scheduled", EPERM);
  }
  return found;
}

// A negative number names the clock of a thread, a process or a device.
clockid_t clock_of(const GuestCall& call) {
  constexpr int kKindBits = 3;
  constexpr int kOfThread = 4;
  constexpr int kOfDevice = 3;
  const clockid_t clock = call.arguments.integer(0).unchecked();
  if (clock >= 0) {
    return clock;
  }
  const GuestInteger<pid_t> owner(static_cast<Word>(~(clock >> kKindBits)));
  const int kind = clock & ((1 << kKindBits) - 1);
  if (kind == kOfDevice || ((kind & kOfThread) == 0 && owner != 0 && owner != getpid())) {
    refuse("use the clock of another process or a device", EINVAL);
  }
  return (kind & kOfThread) == 0 ? clock : ~host_thread(call, owner, Use::kLook) * (1 << kKindBits) + kind;
}

// The C library reads most clocks without entering the kernel.
std::int64_t read_clock(const GuestCall& call) {
  timespec now{};
  checked((call.number == SYS_clock_gettime ? clock_gettime : clock_getres)(clock_of(call), &now));
  require(call.number != SYS_clock_gettime || !call.arguments.pointer(1).is_null(), EFAULT);
  call.store(1, now);
  return 0;
}

std::int64_t read_time_of_day(const GuestCall& call) {
  timeval now{};
  gettimeofday(&now, nullptr);
  if (call.number == arch::kTime) {
    call.store(0, now.tv_sec);
    return now.tv_sec;
  }
  call.store(0, now);
  call.store(1, std::array<int, 2>{});
  return 0;
}

std::int64_t read_processor(const GuestCall& call) {
  unsigned processor = 0;
  unsigned node = 0;
  checked(getcpu(&processor, &node));
  call.store(0, processor);
  call.store(1, node);
  return 0;
}

// A sandbox may make its own threads meeker, and not bolder, even if the JVM has the privilege.
std::int64_t schedule(const GuestCall& call) {
  constexpr int kIoPriorityOfThread = 1;
  constexpr int kIoClassShift = 13;
  constexpr int kRealTimeIo = 1;
  const auto thread = [&](std::size_t argument, Use use) {
    return host_thread(call, call.arguments.integer(argument), use);
  };
  const auto integer = [&](std::size_t argument) { return call.arguments.integer(argument).unchecked(); };
  const auto require_meek = [](bool is_meek) {
    if (!is_meek) {
      refuse("raise a thread's priority, or change that of a group", EPERM);
    }
  };
  const std::size_t mask_size = system_calls::at_most(call.arguments.size(1), 1 << 20);
  const sched_param no_priority{};
  switch (call.number) {
    case SYS_sched_getaffinity:
      return checked(syscall(SYS_sched_getaffinity, thread(0, Use::kLook), mask_size, call.place(2, mask_size)));
    case SYS_sched_setaffinity:
      return checked(syscall(SYS_sched_setaffinity, thread(0, Use::kChange), mask_size, call.place(2, mask_size)));
    case SYS_sched_getscheduler:
      return checked(sched_getscheduler(thread(0, Use::kLook)));
    case SYS_sched_getparam:
      return checked(syscall(SYS_sched_getparam, thread(0, Use::kLook), call.place(1, sizeof(sched_param))));
    case SYS_sched_setparam:
      require_meek(call.load<sched_param>(1).sched_priority == 0);
      return checked(sched_setparam(thread(0, Use::kChange), &no_priority));
    case SYS_sched_setscheduler:
      require_meek(integer(1) == SCHED_OTHER || integer(1) == SCHED_BATCH || integer(1) == SCHED_IDLE);
      require(call.load<sched_param>(2).sched_priority == 0, EINVAL);
      return checked(sched_setscheduler(thread(0, Use::kChange), integer(1), &no_priority));
    case SYS_getpriority:
      require_meek(integer(0) == PRIO_PROCESS);
      return checked(syscall(SYS_getpriority, PRIO_PROCESS, thread(1, Use::kLook)));
    case SYS_setpriority: {
      const auto target = static_cast<id_t>(thread(1, Use::kChange));
      require_meek(integer(0) == PRIO_PROCESS && integer(2) >= getpriority(PRIO_PROCESS, target));
      return checked(setpriority(PRIO_PROCESS, target, integer(2)));
    }
    default:
      require_meek(integer(0) == kIoPriorityOfThread && integer(2) >> kIoClassShift != kRealTimeIo);
      return checked(syscall(SYS_ioprio_set, kIoPriorityOfThread, thread(1, Use::kChange), integer(2)));
  }
}

// A thread of the JVM keeps its real name.
std::int64_t control(const GuestCall& call) {
  const int option = call.arguments.integer(0).unchecked();
  std::array<char, 16> name{};
  switch (option) {
    case PR_SET_NAME:
      for (std::size_t i = 0; i < name.size() - 1 && (i == 0 || name[i - 1] != '\0'); ++i) {
        require(call.window.read(GuestPointer(call.arguments.pointer(1).unchecked() + i), &name[i], 1), EFAULT);
      }
      call.thread.name = name;
      return call.thread.is_librarys ? checked(prctl(PR_SET_NAME, name.data())) : 0;
    case PR_GET_NAME:
      checked(prctl(PR_GET_NAME, name.data()));
      call.store(1, call.thread.is_librarys ? name : call.thread.name.value_or(name));
      return 0;
    case PR_SET_TIMERSLACK:
      host_thread(call, GuestInteger<pid_t>(0), Use::kChange);
      [[fallthrough]];
    case PR_CAPBSET_READ:
    case PR_GET_DUMPABLE:
    case PR_GET_NO_NEW_PRIVS:
    case PR_GET_TIMERSLACK:
      return checked(prctl(option, call.arguments.size(1).unchecked(), 0, 0, 0));
    case PR_SET_VMA:
      return -EINVAL;  // As from a kernel that keeps no names for mappings.
    default:
      refuse(text("make system call prctl with option ", option), EPERM);
  }
}

std::int64_t use_base_register(const GuestCall& call) {
  const auto [base, sets] = translator::base_request(call.thread.processor, call.arguments.integer(0).unchecked());
  require(base != nullptr, EINVAL);
  if (sets) {
    *base = call.arguments.pointer(1).unchecked();  // To the translator it is a number like any other.
  } else {
    call.store(1, *base);
  }
  return 0;
}

std::int64_t use_signal_stack(const GuestCall& call) {
  struct SignalStack {
    Word begin, flags, size;
  };
  constexpr Word kSmallest = 2048;
  ThreadFacts& facts = call.thread.facts;
  const SignalStack before{facts.signal_stack, static_cast<Word>(facts.signal_stack_flags(call.thread.stack)),
                           facts.signal_stack_size};
  if (!call.arguments.pointer(0).is_null()) {
    const auto wanted = call.load<SignalStack>(0);
    const bool is_on = (wanted.flags & SS_DISABLE) == 0;
    require(before.flags != SS_ONSTACK, EPERM);
    require(!is_on || wanted.size >= kSmallest, ENOMEM);
    facts.signal_stack = is_on ? wanted.begin : 0;
    facts.signal_stack_size = is_on ? wanted.size : 0;
  }
  call.store(1, before);
  return 0;
}

// These only order memory accesses.
std::int64_t make_barrier(const GuestCall& call) {
  constexpr int kOffered = MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_PRIVATE_EXPEDITED |
                           MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE |
                           MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE;
  return checked(syscall(SYS_membarrier, system_calls::require_flags(call.arguments.integer(0), kOffered), 0, 0)) &
         kOffered;
}

// FUTEX_WAKE_OP stores to the word and wakes in one step, and fails where a store of the host's would fault.
void store_and_wake(const Window& window, Word address, int store) {
  if (const std::byte* word = window.find(GuestPointer(address), sizeof(std::uint32_t))) {
    syscall(SYS_futex, word, FUTEX_WAKE_OP, INT_MAX, 0, word, store);
  }
}

}  // namespace

bool waits(GuestInteger<int> futex_operation) {
  const int command = known_flags(futex_operation, FUTEX_CMD_MASK);
  return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
}

bool inherits_priority(GuestInteger<int> futex_operation) {
  const int command = known_flags(futex_operation, FUTEX_CMD_MASK);
  return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 || command == FUTEX_TRYLOCK_PI ||
         command == FUTEX_UNLOCK_PI;
}

std::optional<std::int64_t> serve_thread_call(const GuestCall& call) {
  switch (call.number) {
    case SYS_futex:
      return use_futex(call);
    case SYS_clock_gettime:
    case SYS_clock_getres:
      return read_clock(call);
    case SYS_gettimeofday:
    case arch::kTime:
      return read_time_of_day(call);
    case SYS_getcpu:
      return read_processor(call);
    case SYS_set_tid_address:
      call.thread.facts.id_to_clear = call.arguments.pointer(0).unchecked();
      [[fallthrough]];
    case SYS_gettid:
      return call.thread.facts.id;
    case SYS_set_robust_list:
      call.thread.facts.robust_list = call.arguments.pointer(0).unchecked();
      return 0;
    case SYS_sched_yield:
      return sched_yield();
    case SYS_sched_get_priority_max:
    case SYS_sched_get_priority_min:
      return checked(syscall(static_cast<long>(call.number), call.arguments.integer(0).unchecked()));
    case SYS_sched_getaffinity:
    case SYS_sched_setaffinity:
    case SYS_sched_getscheduler:
    case SYS_sched_setscheduler:
    case SYS_sched_getparam:
    case SYS_sched_setparam:
    case SYS_getpriority:
    case SYS_setpriority:
    case SYS_ioprio_set:
      return schedule(call);
    case SYS_prctl:
      return control(call);
    case SYS_arch_prctl:
      return use_base_register(call);
    case SYS_sigaltstack:
      return use_signal_stack(call);
    case SYS_membarrier:
      return make_barrier(call);
    // The C library does without these. With rseq, the kernel would jump to an address of the guest's choosing.
    case SYS_clone3:
    case SYS_rseq:
      return -ENOSYS;
    default:
      return std::nullopt;
  }
}

void release_thread(const Window& window, const ThreadFacts& facts) {
  struct {
    Word first, futex_offset, pending;
  } list{};
  const auto release = [&](Word entry) {
    const Word address = (entry & ~Word{1}) + list.futex_offset;
    std::uint32_t word = 0;
    if (window.read(GuestPointer(address), &word, sizeof word) &&
        static_cast<pid_t>(word & FUTEX_TID_MASK) == facts.id) {
      static_assert(FUTEX_OWNER_DIED == 1 << 30);
      store_and_wake(window, address, static_cast<int>(FUTEX_OP((FUTEX_OP_SET | FUTEX_OP_OPARG_SHIFT) * 1U, 30, 0, 0)));
    }
  };
  if (facts.robust_list != 0 && window.read(GuestPointer(facts.robust_list), &list, sizeof list)) {
    Word next = list.first;
    for (int count = 0; next != facts.robust_list && count < ROBUST_LIST_LIMIT; ++count) {
      const Word entry = next;
      if (!window.read(GuestPointer(entry & ~Word{1}), &next, sizeof next)) {
        break;
      }
      release(entry);
    }
    if (list.pending != 0) {
      release(list.pending);
    }
  }
  if (facts.id_to_clear != 0) {
    store_and_wake(window, facts.id_to_clear, FUTEX_OP(FUTEX_OP_SET, 0, 0, 0));
  }
}

}  // namespace cheri_jni::binary::translated

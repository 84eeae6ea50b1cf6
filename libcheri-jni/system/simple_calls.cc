#include "libcheri-jni/system/simple_calls.h"

#include <sched.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <vector>

#include "libcheri-jni/arch/system_calls.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_policy.h"

namespace cheri_jni::system_calls {
namespace {

struct SimpleCall {
  Cancellation& cancellation;
  Caller& caller;
  PermittedCall number;
  const CallArguments& arguments;
};

// Has `query` fill a structure, padding zeroed, and gives that to the sandbox unless `to` is null.
template <typename Result, typename Query>
std::int64_t report(const SimpleCall& call, GuestPointer to, const Query& query) {
  Result result;
  std::memset(&result, 0, sizeof result);
  const std::int64_t status = checked(query(&result));
  if (!to.is_null()) {
    call.caller.store(to, result);
  }
  return status;
}

// Negative numbers name other processes' clocks, and the host's descriptors.
clockid_t clock_argument(const SimpleCall& call) {
  if (const auto clock = call.arguments.integer(0).between(0, INT_MAX)) {
    return *clock;
  }
  refuse("use the clock of a chosen process, thread or device", EINVAL);
}

std::int64_t read_clock(const SimpleCall& call) {
  const auto query = *call.number == SYS_clock_gettime ? clock_gettime : clock_getres;
  return report<timespec>(call, call.arguments.pointer(1), [&](auto* to) { return query(clock_argument(call), to); });
}

std::int64_t read_time_of_day(const SimpleCall& call) {
  return report<timeval>(call, call.arguments.pointer(0), [](auto* to) { return gettimeofday(to, nullptr); });
}

std::int64_t read_seconds(const SimpleCall& call) { return report<time_t>(call, call.arguments.pointer(0), time); }

// Only cancellation ends a sleep early, and then nobody is left to read the time remaining.
std::int64_t sleep_for(const SimpleCall& call, std::chrono::nanoseconds duration) {
  return call.caller.waiting([&] {
    call.cancellation.sleep(duration);
    return 0;
  });
}

std::int64_t sleep_relative(const SimpleCall& call) {
  return sleep_for(call, duration_of(call.caller.load<timespec>(call.arguments.pointer(0))));
}

std::int64_t sleep_on_clock(const SimpleCall& call) {
  const clockid_t clock = call.arguments.integer(0).unchecked();
  if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME) {
    refuse(text("sleep on clock ", clock), EINVAL);
  }
  timespec start{};
  if (known_flags(call.arguments.integer(1), TIMER_ABSTIME) != 0) {
    checked(clock_gettime(clock, &start));
  }
  return sleep_for(call, duration_of(call.caller.load<timespec>(call.arguments.pointer(2))) - duration_of(start));
}

std::int64_t yield_processor(const SimpleCall& call) { return call.caller.waiting(sched_yield); }

std::int64_t read_random(const SimpleCall& call) {
  std::vector<std::byte> bytes(at_most(call.arguments.size(1), std::size_t{1} << 20));
  const auto size = checked(getrandom(bytes.data(), bytes.size(), 0));
  call.caller.memory().write(call.arguments.pointer(0), std::span(bytes).first(size));
  return size;
}

std::int64_t without_arguments(const SimpleCall& call) { return syscall(static_cast<long>(*call.number)); }

std::int64_t read_usage(const SimpleCall& call) {
  return report<rusage>(call, call.arguments.pointer(1),
                        [&](auto* to) { return syscall(SYS_getrusage, call.arguments.integer(0).unchecked(), to); });
}

template <typename Result>
std::int64_t read_structure(const SimpleCall& call) {
  return report<Result>(call, call.arguments.pointer(0),
                        [&](auto* to) { return syscall(static_cast<long>(*call.number), to); });
}

// The library takes itself to be in the JVM's process, so these are about that one, by either of its names.
void require_own_process(GuestInteger<int> process) {
  if (process != 0 && process != getpid()) {
    refuse("ask about another process", EPERM);
  }
}

std::int64_t about_own_process(const SimpleCall& call) {
  require_own_process(call.arguments.integer(0));
  return checked(syscall(static_cast<long>(*call.number), 0));
}

// Setting a limit succeeds if it changes nothing. Most that try want the highest limit on open files, as the JVM did.
std::int64_t exchange_limit(const SimpleCall& call, GuestInteger<int> resource, GuestPointer wanted, GuestPointer to) {
  return report<rlimit>(call, to, [&](rlimit* now) {
    checked(syscall(SYS_prlimit64, 0, resource.unchecked(), nullptr, now));
    const rlimit next = wanted.is_null() ? *now : call.caller.load<rlimit>(wanted);
    if (next.rlim_cur != now->rlim_cur || next.rlim_max != now->rlim_max) {
      refuse("change a limit of the JVM's process", EPERM);
    }
    return 0;
  });
}

std::int64_t use_limit(const SimpleCall& call) {
  const CallArguments& given = call.arguments;
  if (*call.number == SYS_prlimit64) {
    require_own_process(given.integer(0));
    return exchange_limit(call, given.integer(1), given.pointer(2), given.pointer(3));
  }
  const GuestPointer none(0);
  return *call.number == SYS_setrlimit ? exchange_limit(call, given.integer(0), given.pointer(1), none)
                                       : exchange_limit(call, given.integer(0), none, given.pointer(1));
}

std::int64_t read_groups(const SimpleCall& call) {
  std::vector<gid_t> groups(std::min(require_up_to(call.arguments.integer(0), INT_MAX), NGROUPS_MAX));
  const int count = checked(getgroups(static_cast<int>(groups.size()), groups.data()));
  store_array(call.caller, call.arguments.pointer(1), groups, count);
  return count;
}

std::int64_t read_identities(const SimpleCall& call) {
  std::array<uid_t, 3> found{};
  checked(syscall(static_cast<long>(*call.number), found.data(), &found[1], &found[2]));
  for (std::size_t i = 0; i < found.size(); ++i) {
    call.caller.store(call.arguments.pointer(i), found[i]);
  }
  return 0;
}

struct SimpleCallRule {
  Word number;
  std::string_view name;
  std::optional<Offer> offer;  // To a capability sandbox.
  Offer offer_to_binary;
  std::int64_t (*serve)(const SimpleCall&);
};

using enum Offer;

constexpr auto kSimpleCalls = std::to_array<SimpleCallRule>({
    {SYS_clock_gettime, "clock_gettime", kAlways, kUnasked, read_clock},
    {SYS_clock_getres, "clock_getres", kAlways, kUnasked, read_clock},
    {SYS_gettimeofday, "gettimeofday", kAlways, kUnasked, read_time_of_day},
    {arch::kTime, "time", kAlways, kUnasked, read_seconds},
    {SYS_nanosleep, "nanosleep", kAlways, kUnasked, sleep_relative},
    {SYS_clock_nanosleep, "clock_nanosleep", kAlways, kUnasked, sleep_on_clock},
    {SYS_sched_yield, "sched_yield", kAlways, kUnasked, yield_processor},
    {SYS_getrandom, "getrandom", kAlways, kUnasked, read_random},
    {SYS_getpid, "getpid", kAlways, kAlways, without_arguments},
    // The owner of any file that it makes says as much.
    {SYS_geteuid, "geteuid", kAlways, kUnasked, without_arguments},
    {SYS_getuid, "getuid", kByGrant, kUnasked, without_arguments},
    {SYS_getgid, "getgid", kByGrant, kUnasked, without_arguments},
    {SYS_getegid, "getegid", kByGrant, kUnasked, without_arguments},
    {SYS_getppid, "getppid", kByGrant, kByGrant, without_arguments},
    {arch::kGetpgrp, "getpgrp", kByGrant, kByGrant, without_arguments},
    {SYS_getrusage, "getrusage", kByGrant, kUnasked, read_usage},
    {SYS_sysinfo, "sysinfo", kByGrant, kUnasked, read_structure<struct sysinfo>},
    {SYS_times, "times", kByGrant, kUnasked, read_structure<tms>},
    {SYS_uname, "uname", kByGrant, kUnasked, read_structure<utsname>},
    {SYS_getpgid, "getpgrp", kByGrant, kByGrant, about_own_process},
    {SYS_getsid, "getpgrp", kByGrant, kByGrant, about_own_process},
    {SYS_getgroups, "getgroups", std::nullopt, kUnasked, read_groups},
    {SYS_getresuid, "getresuid", std::nullopt, kUnasked, read_identities},
    {SYS_getresgid, "getresgid", std::nullopt, kUnasked, read_identities},
    {SYS_prlimit64, "prlimit", kUnasked, kUnasked, use_limit},
    {SYS_getrlimit, "getrlimit", kUnasked, kUnasked, use_limit},
    {SYS_setrlimit, "setrlimit", kUnasked, kUnasked, use_limit},
});

}  // namespace

std::optional<std::int64_t> serve_simple_call(TableCaller& caller, Word number, const CallArguments& arguments) {
  for (const SimpleCallRule& rule : kSimpleCalls) {
    const std::optional<Offer> offer = caller.runs_binary() ? rule.offer_to_binary : rule.offer;
    if (rule.number == number && offer) {
      return rule.serve({caller.cancellation(), caller,
                         CallPolicy::permit(caller.authority(), caller, number, rule.name, *offer), arguments});
    }
  }
  return std::nullopt;
}

}  // namespace cheri_jni::system_calls

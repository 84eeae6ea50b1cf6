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

struct SimpleCallRule {
  Word number;
  std::string_view name;
  Offer offer;
  std::int64_t (*serve)(const SimpleCall&);
};

constexpr auto kSimpleCalls = std::to_array<SimpleCallRule>({
    {SYS_clock_gettime, "clock_gettime", Offer::kAlways, read_clock},
    {SYS_clock_getres, "clock_getres", Offer::kAlways, read_clock},
    {SYS_gettimeofday, "gettimeofday", Offer::kAlways, read_time_of_day},
    {SYS_time, "time", Offer::kAlways, read_seconds},
    {SYS_nanosleep, "nanosleep", Offer::kAlways, sleep_relative},
    {SYS_clock_nanosleep, "clock_nanosleep", Offer::kAlways, sleep_on_clock},
    {SYS_sched_yield, "sched_yield", Offer::kAlways, yield_processor},
    {SYS_getrandom, "getrandom", Offer::kAlways, read_random},
    {SYS_getpid, "getpid", Offer::kAlways, without_arguments},
    {SYS_geteuid, "geteuid", Offer::kAlways, without_arguments},  // The owner of any file that it makes says as much.
    {SYS_getuid, "getuid", Offer::kByGrant, without_arguments},
    {SYS_getgid, "getgid", Offer::kByGrant, without_arguments},
    {SYS_getegid, "getegid", Offer::kByGrant, without_arguments},
    {SYS_getppid, "getppid", Offer::kByGrant, without_arguments},
    {SYS_getpgrp, "getpgrp", Offer::kByGrant, without_arguments},
    {SYS_getrusage, "getrusage", Offer::kByGrant, read_usage},
    {SYS_sysinfo, "sysinfo", Offer::kByGrant, read_structure<struct sysinfo>},
    {SYS_times, "times", Offer::kByGrant, read_structure<tms>},
    {SYS_uname, "uname", Offer::kByGrant, read_structure<utsname>},
});

}  // namespace

std::optional<std::int64_t> serve_simple_call(Authority& authority, Cancellation& cancellation, Caller& caller,
                                              Word number, const CallArguments& arguments) {
  for (const SimpleCallRule& rule : kSimpleCalls) {
    if (rule.number == number) {
      return rule.serve(
          {cancellation, caller, CallPolicy::permit(authority, caller, number, rule.name, rule.offer), arguments});
    }
  }
  return std::nullopt;
}

}  // namespace cheri_jni::system_calls

#include "libcheri-jni/binary/session/crash_report.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <sstream>

#include "libcheri-jni/binary/region/reservation.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

constexpr Word kNullRegion = 64 << 10;  // Linux maps nothing below this.
constexpr Word kHighestAddress = Word{1} << 47;

template <std::size_t kSize>
std::string copy_text(Shared<char[kSize]> shared) {
  std::array<char, kSize> copy;
  shared.bytes().copy_to(std::as_writable_bytes(std::span(copy)));
  return {copy.data(), strnlen(copy.data(), kSize)};
}

// A sentence to add to the message of a death that the library chose, or nothing.
std::string stderr_text(const SharedRegion& region) {
  std::istringstream lines(copy_text(region.header(&cheri_jni_shared::stderr_text)));
  std::string joined;
  for (std::string line; std::getline(lines >> std::ws, line);) {
    joined += text(joined.empty() ? "" : " | ", line);
  }
  return joined.empty() ? "" : text(". It wrote: ", printable(joined));
}

// Java may have passed on a pointer from a library that nothing showed to belong with this one.
const char* advice_for_address(Word address, const cheri_jni_layout& own) {
  const Range around = Reservation::range_around(address);
  return around.is_empty() || around.contains(own.heap) || around.contains(own.origin)
             ? ""
             : ". It is another sandbox's. If their libraries work together, list both under `libraries` in one table "
               "of the policy file";
}

std::string signal_name(int signal) {
  const char* name = signal > 0 && signal < NSIG ? sigabbrev_np(signal) : nullptr;
  return name != nullptr ? text("SIG", name) : text("signal ", signal);
}

Fault explain_signal(const cheri_jni_crash& crash, const SharedRegion& region, Loans& loans) {
  const std::string name = signal_name(crash.number);
  const bool by_instruction = crash.code > 0;
  if ((crash.number == SIGSEGV || crash.number == SIGBUS) && crash.code == SI_KERNEL) {
    return {Reason::kInvalidPointer, text(name, ": access through something that is no address, such as a JNI handle")};
  }
  // The file of a buffer that was lent in place is emptied when Java frees it.
  const bool is_freed_buffer =
      crash.number == SIGBUS && cheri_jni_is_buffer_loan(region.layout().origin, crash.address);
  if ((crash.number == SIGSEGV || is_freed_buffer) && by_instruction) {
    const Fault access =
        explain_access(GuestPointer(crash.address), crash.was_write != 0, region, loans, Reason::kCrash);
    return {access.reason(), text(name, ": ", access.what())};
  }
  if (crash.number == SIGBUS && by_instruction) {
    return {Reason::kBusError,
            text(name, ": access at ", hexadecimal(crash.address), " beyond the end of a mapped file")};
  }
  if (crash.number == SIGFPE) {
    return {Reason::kArithmetic, text(name, ": division by zero, or another arithmetic error")};
  }
  if (crash.number == SIGABRT) {
    return {Reason::kAbort, text(name, ": the library aborted", stderr_text(region))};
  }
  // Some runtimes abort with a trap instruction.
  const bool is_trap = crash.number == SIGILL || crash.number == SIGTRAP;
  return {Reason::kCrash, text("the process died of ", name, is_trap ? stderr_text(region) : "")};
}

Fault explain_exit(int code, const SharedRegion& region) {
  return {Reason::kExit, text("the library called exit(", code, ")", stderr_text(region))};
}

Fault explain_ending(const Death& status, const SharedRegion& region, Loans& loans, const Limits& limits) {
  if (status.kind == Death::kKilledForMemory) {
    return {Reason::kLimitExceeded,
            text("the process passed the memory limit of ", limits.memory, " bytes. To allow it, raise memory=")};
  }
  if (status.kind == Death::kKilledForThreads) {
    return {Reason::kLimitExceeded, text("the process has more than ", status.number, " threads")};
  }
  cheri_jni_crash crash;
  region.header(&cheri_jni_shared::crash).bytes().copy_to(std::as_writable_bytes(std::span(&crash, 1)));
  switch (crash.death) {
    case CHERI_JNI_DIED_OF_SIGNAL:
      return explain_signal(crash, region, loans);
    case CHERI_JNI_DIED_OF_STACK_OVERFLOW:
      return {Reason::kStackOverflow, text("SIGSEGV: stack overflow; the limit is ", limits.stack, " bytes")};
    case CHERI_JNI_DIED_OF_EXIT:
      return explain_exit(crash.number, region);
    case CHERI_JNI_DIED_OF_THREADS:
      return {Reason::kLimitExceeded, "a thread of the library needed the JVM, which cannot serve one more thread"};
    default:
      return status.kind == Death::kExited
                 ? explain_exit(status.number, region)
                 : Fault(Reason::kCrash, text("the process died of ", signal_name(status.number)));
  }
}

}  // namespace

Fault explain_death(const Death& status, SharedRegion& region, Loans& loans, const Limits& limits) {
  Fault fault = explain_ending(status, region, loans, limits);
  fault.set_frames(take_frames(region.header(&cheri_jni_shared::trace)));
  return fault;
}

Fault explain_access(GuestPointer pointer, bool is_write, const SharedRegion& region, Loans& loans, Reason otherwise) {
  const Word address = pointer.unchecked();
  const std::string access = text(is_write ? "write" : "read", " at ", hexadecimal(address));
  if (address < kNullRegion) {
    return {Reason::kNullPointer, text(access, ", through a null pointer")};
  }
  if (address >= kHighestAddress) {
    return {Reason::kInvalidPointer, text(access, ", which is no address")};
  }
  const bool is_stale = cheri_jni_is_stale(&region.layout(), address);
  if (cheri_jni_is_buffer_loan(region.layout().origin, address)) {
    LoanTable& buffers = region.lasting()->loans();
    if (!is_stale || buffers.window_at(address) != nullptr) {
      return buffers.explain(buffers.newest_holder(), address, is_write);
    }
  }
  if (is_stale) {
    return {Reason::kUseAfterFree, text(access, ", through a pointer from before the sandbox was restarted")};
  }
  if (std::optional<Fault> fault = loans.explain(cheri_jni_heap_address(address), is_write)) {
    return *fault;
  }
  if (cheri_jni_is_shadow(address) && region.find(GuestPointer(cheri_jni_heap_address(address)), 1)) {
    return {Reason::kUseAfterFree, text(access, ", in an array that is no longer on loan")};
  }
  if (is_write && (region.states(pointer, 1).all &
                   (CHERI_JNI_PAGE_READABLE | CHERI_JNI_PAGE_CONSTANT | CHERI_JNI_PAGE_SHOWN)) != 0) {
    return {Reason::kPermission, text(access, ", which is read-only")};
  }
  return {otherwise, text(access, ", which is not accessible", advice_for_address(address, region.layout()))};
}

bool is_bad_access(const Fault& fault) {
  constexpr std::array kReasons{Reason::kNullPointer, Reason::kInvalidPointer, Reason::kUseAfterFree,
                                Reason::kPermission, Reason::kOutOfBounds};
  return std::ranges::find(kReasons, fault.reason()) != kReasons.end();
}

std::vector<NativeFrame> take_frames(Shared<cheri_jni_trace> trace) {
  const auto depth = trace.member(&cheri_jni_trace::depth);
  const std::uint32_t count = depth.load().between(0, CHERI_JNI_TRACE_DEPTH).value_or(CHERI_JNI_TRACE_DEPTH);
  depth.store(std::uint32_t{0});
  std::vector<NativeFrame> frames;
  for (std::uint32_t i = 0; i < count; ++i) {
    const auto frame = trace.member(&cheri_jni_trace::frames)[i];
    const std::string function = printable(copy_text(frame.member(&cheri_jni_frame::function)));
    frames.push_back({function.empty() ? "??" : function, printable(copy_text(frame.member(&cheri_jni_frame::place)))});
  }
  return frames;
}

}  // namespace cheri_jni::binary

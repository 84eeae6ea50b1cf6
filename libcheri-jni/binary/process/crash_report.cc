#include "libcheri-jni/binary/process/crash_report.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <sstream>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {
namespace {

constexpr Word kNullRegion = 64 << 10;  // Linux maps nothing below this.
constexpr Word kHighestAddress = Word{1} << 47;

template <std::size_t kSize>
std::string copy_text(const char (&shared)[kSize]) {
  std::array<char, kSize> copy;
  copy_once(copy.data(), shared, kSize);
  return {copy.data(), strnlen(copy.data(), kSize)};
}

// A sentence to add to the message of a death that the library chose, or nothing.
std::string last_text(const SharedRegion& region) {
  std::istringstream lines(copy_text(region.shared().last_text));
  std::string joined;
  for (std::string line; std::getline(lines >> std::ws, line);) {
    joined += text(joined.empty() ? "" : " | ", line);
  }
  return joined.empty() ? "" : text(". It wrote: ", printable(joined));
}

std::string signal_name(int signal) {
  const char* name = signal > 0 && signal < NSIG ? sigabbrev_np(signal) : nullptr;
  return name != nullptr ? text("SIG", name) : text("signal ", signal);
}

Fault explain_signal(const cheri_jni_crash& words, const SharedRegion& region, Loans& loans) {
  const std::string name = signal_name(words.number);
  const bool by_instruction = words.code > 0;
  if ((words.number == SIGSEGV || words.number == SIGBUS) && words.code == SI_KERNEL) {
    return {Reason::kInvalidPointer, text(name, ": access through something that is no address, such as a JNI handle")};
  }
  if (words.number == SIGSEGV && by_instruction) {
    const Fault access = explain_access(words.address, words.was_write != 0, region, loans, Reason::kCrash);
    return {access.reason(), text(name, ": ", access.what())};
  }
  if (words.number == SIGBUS && by_instruction) {
    return {Reason::kBusError,
            text(name, ": access at ", hexadecimal(words.address), " beyond the end of a mapped file")};
  }
  if (words.number == SIGFPE) {
    return {Reason::kArithmetic, text(name, ": division by zero, or another arithmetic error")};
  }
  if (words.number == SIGABRT) {
    return {Reason::kAbort, text(name, ": the library aborted", last_text(region))};
  }
  // Some runtimes abort with a trap instruction.
  const bool is_trap = words.number == SIGILL || words.number == SIGTRAP;
  return {Reason::kCrash, text("the process died of ", name, is_trap ? last_text(region) : "")};
}

Fault explain_exit(int status, const SharedRegion& region) {
  return {Reason::kExit, text("the library called exit(", status, ")", last_text(region))};
}

Fault explain_ending(const cheri_jni_status& news, const SharedRegion& region, Loans& loans, const Limits& limits) {
  if (news.kind == CHERI_JNI_KILLED_FOR_MEMORY) {
    return {Reason::kLimitExceeded,
            text("the process passed the memory limit of ", limits.memory, " bytes. To allow it, raise memory=")};
  }
  if (news.kind == CHERI_JNI_KILLED_FOR_THREADS) {
    return {Reason::kLimitExceeded, text("the process has more than ", int{CHERI_JNI_MOST_THREADS}, " threads")};
  }
  cheri_jni_crash words;
  copy_once(&words, &region.shared().crash, sizeof words);
  switch (words.death) {
    case CHERI_JNI_DIED_OF_SIGNAL:
      return explain_signal(words, region, loans);
    case CHERI_JNI_DIED_OF_STACK_OVERFLOW:
      return {Reason::kStackOverflow, text("SIGSEGV: stack overflow; the limit is ", limits.stack, " bytes")};
    case CHERI_JNI_DIED_OF_EXIT:
      return explain_exit(words.number, region);
    case CHERI_JNI_DIED_OF_THREADS:
      return {Reason::kLimitExceeded, "a thread of the library needed the JVM, which cannot serve one more thread"};
    default:
      return news.kind == CHERI_JNI_EXITED
                 ? explain_exit(news.number, region)
                 : Fault(Reason::kCrash, text("the process died of ", signal_name(news.number)));
  }
}

}  // namespace

Fault explain_death(const cheri_jni_status& news, SharedRegion& region, Loans& loans, const Limits& limits) {
  Fault fault = explain_ending(news, region, loans, limits);
  fault.set_frames(take_frames(region.shared().trace));
  return fault;
}

Fault explain_access(Word address, bool is_write, const SharedRegion& region, Loans& loans, Reason otherwise) {
  const std::string access = text(is_write ? "write" : "read", " at ", hexadecimal(address));
  if (address < kNullRegion) {
    return {Reason::kNullPointer, text(access, ", through a null pointer")};
  }
  if (address >= kHighestAddress) {
    return {Reason::kInvalidPointer, text(access, ", which is no address")};
  }
  if (cheri_jni_is_stale(&region.layout(), address)) {
    return {Reason::kUseAfterFree, text(access, ", through a pointer from before the sandbox was restarted")};
  }
  if (std::optional<Fault> fault = loans.explain(cheri_jni_heap_address(address), is_write)) {
    return *fault;
  }
  if (cheri_jni_is_shadow(address) && region.find(cheri_jni_heap_address(address), 1) != nullptr) {
    return {Reason::kUseAfterFree, text(access, ", in a direct buffer that is no longer on loan")};
  }
  if (is_write && (region.states(address, 1).all & (CHERI_JNI_PAGE_READABLE | CHERI_JNI_PAGE_CONSTANT)) != 0) {
    return {Reason::kPermission, text(access, ", which is read-only")};
  }
  return {otherwise, text(access, ", which is not accessible")};
}

std::vector<NativeFrame> take_frames(cheri_jni_trace& trace) {
  const std::uint32_t depth = __atomic_exchange_n(&trace.depth, 0, __ATOMIC_RELAXED);
  std::vector<NativeFrame> frames;
  for (const auto& frame : std::span(trace.frames).first(std::min<std::size_t>(depth, CHERI_JNI_TRACE_DEPTH))) {
    const std::string function = printable(copy_text(frame.function));
    frames.push_back({function.empty() ? "??" : function, printable(copy_text(frame.place))});
  }
  return frames;
}

}  // namespace cheri_jni::binary::process

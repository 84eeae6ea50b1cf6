#include "libcheri-jni/capability/operations.h"

#include <unistd.h>

#include <algorithm>

#include "libcheri-jni/abi/foreign.h"
#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/capability/diagnosis.h"
#include "libcheri-jni/capability/image/stack_trace.h"
#include "libcheri-jni/capability/services/unsupported.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/environment.h"

namespace cheri_jni::capability {
namespace {

constexpr std::size_t kLongestAction = 512;

// Plain JNI would refuse a block that is larger than the machine's memory too.
[[gnu::noinline]] void explain_large_block(const Policy& policy, Word size) {
  if (size / kPageSize <= static_cast<Word>(sysconf(_SC_PHYS_PAGES))) {
    log_unsupported(policy.name, "allocate 4 GiB or more in one block");
  }
}

// As it ends, an earlier C library closes every stream. The broker would log that the standard ones were closed.
bool is_closing_all_streams(const CallState& call) {
  const auto& frame = *reinterpret_cast<const arch::ExitFrame*>(call.exit_stack.load());
  return std::ranges::any_of(trace_stack(call.image, frame.caller(), call.entry_stack),
                             [](const NativeFrame& each) { return each.function == "_fwalk_reent"; });
}

// What a process sandbox can read in /proc and /sys.
Word machine_fact(Word fact, Word argument) {
  switch (fact) {
    case CHERI_JNI_PROCESSORS:
      return sysconf(_SC_NPROCESSORS_CONF);
    case CHERI_JNI_PROCESSORS_ONLINE:
      return sysconf(_SC_NPROCESSORS_ONLN);
    case CHERI_JNI_MEMORY_PAGES:
      return sysconf(_SC_PHYS_PAGES);
    case CHERI_JNI_FREE_MEMORY_PAGES:
      return sysconf(_SC_AVPHYS_PAGES);
    case CHERI_JNI_CACHE_LINE_SIZE:
      return sysconf(_SC_LEVEL1_DCACHE_LINESIZE);
    case CHERI_JNI_MOST_DESCRIPTORS:
      return sysconf(_SC_OPEN_MAX);
    case CHERI_JNI_IS_TERMINAL:
      return argument <= STDERR_FILENO ? isatty(static_cast<int>(argument)) : 0;
    default:
      throw Fault(Reason::kUndefinedBehavior, text("asked its host for fact ", fact, ", which is unknown"));
  }
}

Word reallocate(const AddressSpace& space, Word pointer, Word size) {
  if (pointer == 0 || size > abi::kMaximumObjectSize) {
    return allocate(space.instance, size, Kind::kAllocation, false);
  }
  const std::optional<Word> result =
      space.instance.with_room([&] { return space.instance.heap().reallocate(pointer, size); });
  return result ? *result : refuse_free(space, "realloc", pointer);
}

[[noreturn]] void abort_call(CapabilityGuest& guest, GuestPointer message) {
  constexpr std::size_t kLongestMessage = 1 << 16;
  const std::optional<std::string> said =
      message.is_null() ? std::nullopt : guest.read_string(message, kLongestMessage);
  throw Fault(Reason::kAbort, said ? printable(*said) : "called abort()");
}

[[gnu::noinline]] Word copy_thread_local(CapabilityGuest& guest, Word initial_value, Word size) {
  if (size != 0) {
    static_cast<void>(guest.locate(initial_value, size, abi::Permission::kLoad));  // Which also bounds the size.
  }
  const Word copy = allocate(guest.space.instance, size, Kind::kThreadLocal, false);
  std::array<std::byte, 1024> buffer;
  for (Word offset = 0; offset < size; offset += buffer.size()) {
    const std::span<std::byte> piece = std::span(buffer).first(std::min<Word>(buffer.size(), size - offset));
    guest.read(GuestPointer(initial_value + offset), piece);
    guest.write(GuestPointer(copy + offset), piece);
  }
  guest.space.instance.thread_locals().add(guest.thread, initial_value, copy);
  return copy;
}

Word narrow(const AddressSpace& space, Word pointer, Word length, Word permissions) {
  const auto wanted = static_cast<Permissions>(permissions & kAllPermissions);
  if (!is_thread_pointer(pointer)) {
    if (const auto part =
            space.instance.with_room([&] { return space.instance.heap().narrow(pointer, length, wanted); })) {
      return *part;
    }
  } else if (const Capability parent = space.capability_of(pointer); parent.permissions != 0) {
    if (std::byte* base = parent.find(pointer, length, 0)) {
      return space.context->narrow(pointer, {0, base, static_cast<std::uint32_t>(length), parent.permissions & wanted});
    }
  }
  const Fault refusal = access_fault(space, pointer, length, abi::Permission::kLoad);
  throw Fault(refusal.reason(), text("cannot narrow a pointer to allow a ", refusal.what()));
}

Word property(const AddressSpace& space, Word pointer, Word which) {
  const Object object = space.describe(pointer);
  const bool is_valid =
      object.is_live && pointer - object.start + kLargestWithinLap < object.size + 2 * kLargestWithinLap;
  switch (which) {
    case CHERI_JNI_IS_VALID:
      return is_valid || is_sealed(pointer) ? 1 : 0;  // Only the embedder knows more of a handle.
    case CHERI_JNI_IS_SEALED:
      return is_sealed(pointer) ? 1 : 0;
    case CHERI_JNI_START:
      return is_valid ? object.start : 0;
    case CHERI_JNI_LENGTH:
      return is_valid ? object.size : 0;
    case CHERI_JNI_PERMISSIONS:
      return is_valid ? space.capability_of(pointer).permissions : 0;
    default:
      return 0;
  }
}

Word system_call(CapabilityGuest& guest, Host& host, Word number, GuestPointer words) {
  std::array<Word, 6> arguments{};
  guest.read(words, std::as_writable_bytes(std::span(arguments)));
  const system_calls::CallArguments typed(arguments);
  if (const auto result = serve_variable_request(guest.space.instance.authority(), guest, number, typed)) {
    return *result;
  }
  if (number == SYS_close && arguments[0] <= STDERR_FILENO && is_closing_all_streams(*guest.thread.call)) {
    return 0;
  }
  return guest.space.instance.broker().call(guest, host, number, arguments);
}

Word environment(CapabilityGuest& guest, GuestPointer buffer, Word size) {
  const std::string& strings = guest.space.instance.environment();
  if (strings.size() <= size) {
    guest.write(buffer, std::as_bytes(std::span(strings)));
  }
  return strings.size();
}

[[gnu::noinline]] Word serve_rare(CapabilityGuest& guest, Host& host, Word operation, const HostArguments& words) {
  const AddressSpace& space = guest.space;
  host.is_idle = false;  // Any of these may leave something to tidy or to log.
  switch (operation) {
    case CHERI_JNI_REALLOCATE:
      return reallocate(space, words[0], words[1]);
    case CHERI_JNI_ABORT:
      abort_call(guest, GuestPointer(words[0]));
    case CHERI_JNI_EXIT:
      throw Exit(static_cast<int>(words[0]));
    case CHERI_JNI_WAIT:
      // The address only tells words apart: the queue never follows it.
      return space.instance.waits().wait(guest, host, GuestPointer(words[0]),
                                         guest.locate(words[0], sizeof(std::uint32_t), abi::Permission::kLoad),
                                         static_cast<std::uint32_t>(words[1]), static_cast<std::int64_t>(words[2]));
    case CHERI_JNI_WAKE:
      // No fault: a mutex may be freed between its unlocking and the wake-up.
      return space.instance.waits().wake(space.capability_of(words[0]).find(words[0], sizeof(std::uint32_t), 0),
                                         words[1]);
    case CHERI_JNI_NARROW:
      return narrow(space, words[0], words[1], words[2]);
    case CHERI_JNI_LOCALS_ENDED:
      space.context->end_narrowed_locals();
      return 0;
    case CHERI_JNI_DESCRIBE:
      return property(space, words[0], words[1]);
    case CHERI_JNI_SYSTEM_CALL:
      return system_call(guest, host, words[0], GuestPointer(words[1]));
    case CHERI_JNI_ENVIRONMENT:
      return environment(guest, GuestPointer(words[0]), words[1]);
    case CHERI_JNI_AT_FINISH:
      space.instance.call_at_finish(GuestPointer(words[0]));
      return 0;
    case CHERI_JNI_AT_THREAD_END:
      space.instance.call_at_thread_end(GuestPointer(words[0]));
      return 0;
    case CHERI_JNI_UNSUPPORTED:
      log_unsupported(space.instance.policy().name,
                      guest.read_string(GuestPointer(words[0]), kLongestAction).value_or("do something"));
      return 0;
    case CHERI_JNI_HOLD_POINTERS:
      space.instance.heap().let_hold_pointers(words[0]);
      return 0;
    case CHERI_JNI_LOCALE:
      return space.instance.locales().serve(guest, words);
    case CHERI_JNI_FACT:
      return machine_fact(words[0], words[1]);
    default:
      throw Fault(Reason::kUndefinedBehavior, text("asked its host for operation ", operation, ", which is unknown"));
  }
}

}  // namespace

// The frequent ones are apart, so that they do not pay for the others' stack frames.
Word serve_operation(CapabilityGuest& guest, Host& host, Word operation, const HostArguments& words) {
  const AddressSpace& space = guest.space;
  switch (operation) {
    case CHERI_JNI_ALLOCATE:
    case CHERI_JNI_ALLOCATE_ZEROED:
      return allocate(space.instance, words[0], Kind::kAllocation, operation == CHERI_JNI_ALLOCATE_ZEROED);
    case CHERI_JNI_FREE:
      return words[0] == 0 || space.instance.heap().free(words[0], Kind::kAllocation)
                 ? 0
                 : refuse_free(space, "free", words[0]);
    case CHERI_JNI_THREAD_LOCAL:
      if (const Word copy = space.instance.thread_locals().find(guest.thread, words[0], space.instance.heap())) {
        return copy;
      }
      return copy_thread_local(guest, words[0], words[1]);
    case CHERI_JNI_THREAD_IDENTITY:
      return guest.thread.identity;
    default:
      return serve_rare(guest, host, operation, words);
  }
}

Word allocate(CapabilityInstance& instance, Word size, Kind kind, bool zeroed) {
  if (size > abi::kMaximumObjectSize) [[unlikely]] {
    explain_large_block(instance.policy(), size);
    return 0;
  }
  return instance.with_room([&] { return instance.heap().allocate(size, kind, zeroed); });
}

}  // namespace cheri_jni::capability

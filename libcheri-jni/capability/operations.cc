// The operations of abi/operations.h that the runtime serves itself. Every word is hostile.
#include "libcheri-jni/abi/operations.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "libcheri-jni/capability/activation.h"
#include "libcheri-jni/capability/load.h"
#include "libcheri-jni/capability/unsupported.h"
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
bool is_closing_all_streams(const Image& image, const Gate& gate) {
  const auto& frame = *reinterpret_cast<const ExitFrame*>(gate.exit_stack.load());
  const Registers caller{frame.return_address - 1, reinterpret_cast<std::uintptr_t>(&frame + 1), frame.frame_pointer};
  return std::ranges::any_of(trace_stack(image, caller, gate.entry_stack),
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

}  // namespace

// The frequent ones are apart, so that they do not pay for the others' stack frames.
Word Activation::serve(Word operation, const HostArguments& words) {
  switch (operation) {
    case CHERI_JNI_ALLOCATE:
    case CHERI_JNI_ALLOCATE_ZEROED:
      return allocate(words[0], Kind::kAllocation, operation == CHERI_JNI_ALLOCATE_ZEROED);
    case CHERI_JNI_FREE:
      return words[0] == 0 || instance_.heap().free(words[0], Kind::kAllocation) ? 0 : refuse_free("free", words[0]);
    case CHERI_JNI_THREAD_LOCAL:
      if (const Word copy = instance_.thread_locals().find(thread_, words[0], instance_.heap())) {
        return copy;
      }
      return copy_thread_local(words[0], words[1]);
    case CHERI_JNI_THREAD_IDENTITY:
      return thread_.identity;
    default:
      return serve_rare(operation, words);
  }
}

[[gnu::noinline]] Word Activation::serve_rare(Word operation, const HostArguments& words) {
  switch (operation) {
    case CHERI_JNI_REALLOCATE:
      return reallocate(words[0], words[1]);
    case CHERI_JNI_ABORT:
      abort(GuestPointer(words[0]));
    case CHERI_JNI_EXIT:
      throw Exit(static_cast<int>(words[0]));
    case CHERI_JNI_WAIT:
      // The address only tells words apart: the queue never follows it.
      return instance_.waits().wait(*this, host_, GuestPointer(words[0]),
                                    locate(words[0], sizeof(std::uint32_t), abi::Permission::kLoad),
                                    static_cast<std::uint32_t>(words[1]), static_cast<std::int64_t>(words[2]));
    case CHERI_JNI_WAKE:
      // No fault: a mutex may be freed between its unlocking and the wake-up.
      return instance_.waits().wake(capability_of(words[0]).find(words[0], sizeof(std::uint32_t), 0), words[1]);
    case CHERI_JNI_NARROW:
      return narrow(words[0], words[1], words[2]);
    case CHERI_JNI_LOCALS_ENDED:
      context_->end_narrowed_locals();
      return 0;
    case CHERI_JNI_DESCRIBE:
      return property(words[0], words[1]);
    case CHERI_JNI_SYSTEM_CALL:
      return system_call(words[0], GuestPointer(words[1]));
    case CHERI_JNI_ENVIRONMENT:
      return environment(GuestPointer(words[0]), words[1]);
    case CHERI_JNI_AT_FINISH:
      instance_.call_at_finish(GuestPointer(words[0]));
      return 0;
    case CHERI_JNI_AT_THREAD_END:
      instance_.call_at_thread_end(GuestPointer(words[0]));
      return 0;
    case CHERI_JNI_UNSUPPORTED:
      log_unsupported(instance_.policy().name,
                      read_string(GuestPointer(words[0]), kLongestAction).value_or("do something"));
      return 0;
    case CHERI_JNI_LOCALE:
      return instance_.locales().serve(*this, words);
    case CHERI_JNI_FACT:
      return machine_fact(words[0], words[1]);
    default:
      throw Fault(Reason::kUndefinedBehavior, text("asked its host for operation ", operation, ", which is unknown"));
  }
}

// A size that no object can have gives null, as C expects of a size computed from bad input.
Word Activation::allocate(Word size, Kind kind, bool zeroed) {
  if (size > abi::kMaximumObjectSize) [[unlikely]] {
    explain_large_block(instance_.policy(), size);
    return 0;
  }
  return instance_.with_room([&] { return instance_.heap().allocate(size, kind, zeroed); });
}

Word Activation::reallocate(Word pointer, Word size) {
  if (pointer == 0 || size > abi::kMaximumObjectSize) {
    return allocate(size, Kind::kAllocation, false);
  }
  const std::optional<Word> result = instance_.with_room([&] { return instance_.heap().reallocate(pointer, size); });
  return result ? *result : refuse_free("realloc", pointer);
}

void Activation::abort(GuestPointer message) {
  constexpr std::size_t kLongestMessage = 1 << 16;
  const std::optional<std::string> said = message.is_null() ? std::nullopt : read_string(message, kLongestMessage);
  throw Fault(Reason::kAbort, said ? printable(*said) : "called abort()");
}

[[gnu::noinline]] Word Activation::copy_thread_local(Word initial_value, Word size) {
  if (size != 0) {
    locate(initial_value, size, abi::Permission::kLoad);  // Which also bounds the size.
  }
  const Word copy = allocate(size, Kind::kThreadLocal, false);
  std::array<std::byte, 1024> buffer;
  for (Word offset = 0; offset < size; offset += buffer.size()) {
    const std::span<std::byte> piece = std::span(buffer).first(std::min<Word>(buffer.size(), size - offset));
    read(GuestPointer(initial_value + offset), piece);
    write(GuestPointer(copy + offset), piece);
  }
  instance_.thread_locals().add(thread_, initial_value, copy);
  return copy;
}

Word Activation::narrow(Word pointer, Word length, Word permissions) {
  const auto wanted = static_cast<Permissions>(permissions & kAllPermissions);
  if (!is_thread_pointer(pointer)) {
    if (const auto part = instance_.with_room([&] { return instance_.heap().narrow(pointer, length, wanted); })) {
      return *part;
    }
  } else if (const Capability parent = capability_of(pointer); parent.permissions != 0) {
    if (std::byte* base = parent.find(pointer, length, 0)) {
      return context_->narrow(pointer, {0, base, static_cast<std::uint32_t>(length), parent.permissions & wanted});
    }
  }
  const Fault refusal = access_fault(pointer, length, abi::Permission::kLoad);
  throw Fault(refusal.reason(), text("cannot narrow a pointer to allow a ", refusal.what()));
}

Word Activation::property(Word pointer, Word which) {
  const Object object = describe(pointer);
  const bool is_valid = object.is_live && is_derived(pointer, object.start);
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
      return is_valid ? capability_of(pointer).permissions : 0;
    default:
      return 0;
  }
}

Word Activation::system_call(Word number, GuestPointer words) {
  std::array<Word, 6> arguments{};
  read(words, std::as_writable_bytes(std::span(arguments)));
  const system_calls::CallArguments typed(arguments);
  if (const auto result = serve_variable_request(instance_.authority(), *this, number, typed)) {
    return *result;
  }
  if (number == SYS_close && arguments[0] <= STDERR_FILENO && is_closing_all_streams(instance_.image(), *this)) {
    return 0;
  }
  return instance_.broker().call(*this, host_, number, arguments);
}

Word Activation::environment(GuestPointer buffer, Word size) {
  const std::string& strings = instance_.environment();
  if (strings.size() <= size) {
    write(buffer, std::as_bytes(std::span(strings)));
  }
  return strings.size();
}

}  // namespace cheri_jni::capability

#include "libcheri-jni/capability/capability_guest.h"

#include <algorithm>

#include "libcheri-jni/capability/diagnosis.h"
#include "libcheri-jni/support/fence.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

// What a data stack that has been shared costs while it is held: page tables, and a few pages that get touched.
constexpr std::uint64_t kSharedStackCost = 16 << 10;

// Counts the thread as inside, so that memory whose bounds it reads meanwhile stays the sandbox's, as it would for
// compiled code. Signals leave such a thread alone.
class HostAccess {
 public:
  explicit HostAccess(const CapabilityGuest& guest) : presence_(guest.thread.presence) {
    presence_.enter(place_of(guest.space.instance.stop_flags()) | Presence::kMark);
  }
  HostAccess(const HostAccess&) = delete;
  HostAccess& operator=(const HostAccess&) = delete;
  ~HostAccess() {
    presence_.leave();
    light_fence();
  }

 private:
  Presence& presence_;
};

// The memory may be a lent mapping of a file that has shrunk.
template <typename Routine>
Word run_guarded(Routine* routine, const void* first, Word second, std::size_t size) {
  const arch::CopyResult result =
      arch::cheri_jni_guarded_copy(reinterpret_cast<Word>(first), second, size, reinterpret_cast<Word>(routine));
  if (!result.completed) {
    throw signal_fault(Thread::current().copy_signal);
  }
  return result.value;
}

[[noreturn, gnu::noinline]] void refuse_loan_size(std::size_t size) {
  throw Fault(Reason::kLimitExceeded,
              text("cannot borrow ", size, " bytes: objects in a capability sandbox are under 4 GiB"));
}

void check_loan_size(const LoanTerms& terms) {
  if (terms.size > abi::kMaximumObjectSize) [[unlikely]] {
    refuse_loan_size(terms.size);
  }
}

[[noreturn, gnu::noinline]] void refuse_to_place(Word pointer) {
  throw Fault(Reason::kInvalidPointer, text(hexadecimal(pointer), " is not an array that was lent in place"));
}

}  // namespace

// The address is good only within a HostAccess.
std::byte* CapabilityGuest::locate(Word pointer, std::size_t size, abi::Permission permission) const {
  std::byte* address = space.capability_of(pointer).find(pointer, size, only(permission));
  if (address == nullptr) [[unlikely]] {
    throw access_fault(space, pointer, size, permission);
  }
  return address;
}

void CapabilityGuest::read(GuestPointer from, std::span<std::byte> to) {
  if (!to.empty()) {
    const HostAccess access(*this);
    const std::byte* source = locate(from.unchecked(), to.size(), abi::Permission::kLoad);
    run_guarded(thread.block.move_memory, to.data(), reinterpret_cast<Word>(source), to.size());
  }
}

void CapabilityGuest::write(GuestPointer to, std::span<const std::byte> from) {
  if (!from.empty()) {
    const HostAccess access(*this);
    std::byte* target = locate(to.unchecked(), from.size(), abi::Permission::kStore);
    run_guarded(thread.block.move_memory, target, reinterpret_cast<Word>(from.data()), from.size());
  }
}

std::optional<std::string> CapabilityGuest::read_string(GuestPointer from, std::size_t limit) {
  const Word pointer = from.unchecked();
  const HostAccess access(*this);
  const Capability object = space.capability_of(pointer);
  const std::byte* first = object.find(pointer, 1, only(abi::Permission::kLoad));
  if (first == nullptr) {
    throw access_fault(space, pointer, 1, abi::Permission::kLoad);
  }
  const std::size_t room = object.length - (pointer - object.start);
  const Word end = run_guarded(thread.block.find_byte, first, 0, limit < room ? limit + 1 : room);
  if (end == 0 && limit < room) {
    return std::nullopt;
  }
  if (end == 0) {
    throw access_fault(space, pointer + room, 1, abi::Permission::kLoad);
  }
  std::string copy(end - reinterpret_cast<Word>(first), '\0');
  run_guarded(thread.block.move_memory, copy.data(), reinterpret_cast<Word>(first), copy.size());
  copy.resize(std::min(copy.size(), copy.find('\0')));  // Another thread may have shortened it meanwhile.
  return copy;
}

SharedMemory CapabilityGuest::lend_copy(const LoanTerms& terms) {
  check_loan_size(terms);
  SharedMemory memory = space.instance.with_room([&] { return space.instance.heap().lend_copy(terms); });
  in_flight_.store(memory.pointer, std::memory_order_release);
  return memory;
}

Word CapabilityGuest::lend_fixed(std::byte* address, const LoanTerms& terms, const std::shared_ptr<void>& keep_alive) {
  check_loan_size(terms);
  const Word pointer =
      space.instance.with_room([&] { return space.instance.heap().lend_fixed(address, terms, keep_alive); });
  in_flight_.store(pointer, std::memory_order_release);
  return pointer;
}

std::optional<Word> CapabilityGuest::reserve_in_place() {
  const std::optional<Word> pointer = thread.loan_slots.take(space.instance.pointers());
  in_flight_.store(pointer.value_or(0), std::memory_order_release);
  return pointer;
}

void CapabilityGuest::place(Word pointer, std::byte* address, const LoanTerms& terms) {
  check_loan_size(terms);
  if (!space.context->is_loan(pointer)) [[unlikely]] {
    refuse_to_place(pointer);
  }
  space.context->place(pointer, address, terms);
}

void CapabilityGuest::withdraw(Word pointer) noexcept {
  if (space.context->is_loan(pointer)) {
    space.context->withdraw(pointer);
  }
}

// What keeps the object that `pointer` is into, or null if it is not the sandbox's own.
std::shared_ptr<void> CapabilityGuest::pin(Word pointer) const {
  if (!is_thread_pointer(pointer)) {
    const Word root = space.instance.heap().root_of(pointer);
    return space.instance.globals().contains(root) ? space.instance.globals().pin(root)
                                                   : space.instance.heap().pin(root);
  }
  const auto address = reinterpret_cast<std::uintptr_t>(space.capability_of(pointer).base);
  if (address - reinterpret_cast<std::uintptr_t>(space.context->stack().data()) >= space.context->stack().size()) {
    return nullptr;
  }
  const bool is_charged = space.context->is_stack_shared();
  std::shared_ptr<void> stack = space.context->share_stack();
  if (!is_charged) {
    space.instance.with_room([&] { space.instance.heap().charge_while_held(stack, kSharedStackCost); });
  }
  return stack;
}

SharedMemory CapabilityGuest::share(GuestPointer pointer, std::size_t size) {
  const Word word = pointer.unchecked();
  if (size == 0) {
    return {word, {}, true, nullptr};
  }
  // Within the HostAccess a slot keeps its base, so the object that is checked is the object that was pinned. The
  // thread's own table needs none.
  std::optional<HostAccess> access;
  if (!is_thread_pointer(word)) {
    access.emplace(*this);
  }
  std::shared_ptr<void> keep_alive = pin(word);
  const Capability object = space.capability_of(word);
  std::byte* address = object.find(word, size, only(abi::Permission::kLoad));
  if (address == nullptr) {
    throw access_fault(space, word, size, abi::Permission::kLoad);
  }
  if (!keep_alive) {
    throw Fault(Reason::kPermission, text("cannot share ", name_of(space.describe(word)), ", which is only borrowed"));
  }
  return {word, {address, size}, (object.permissions & only(abi::Permission::kStore)) != 0, std::move(keep_alive)};
}

}  // namespace cheri_jni::capability

// How the host reaches a sandbox's memory, and lends its own.
#include <algorithm>

#include "libcheri-jni/capability/activation.h"
#include "libcheri-jni/capability/diagnosis.h"
#include "libcheri-jni/support/fence.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

// What a data stack that has been shared costs while it is held: page tables, and a few pages that get touched.
constexpr std::uint64_t kSharedStackCost = 16 << 10;

// Counts the thread as inside, so that memory whose bounds it reads meanwhile stays the sandbox's, as it would for
// compiled code. Signals leave such a thread alone.
class Visit {
 public:
  Visit(Thread& thread, const Attention& instance) : thread_(thread) {
    thread.presence.store(reinterpret_cast<std::uintptr_t>(&instance) | kHeld, std::memory_order_relaxed);
    light_fence();
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    thread_.presence.store(0, std::memory_order_release);
    thread_.departures.store(thread_.departures.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    light_fence();
  }

 private:
  Thread& thread_;
};

// The memory may be a lent mapping of a file that has shrunk.
template <typename Routine>
Word run_guarded(Routine* routine, const void* first, Word second, std::size_t size) {
  const CopyResult result =
      cheri_jni_guarded_copy(reinterpret_cast<Word>(first), second, size, reinterpret_cast<Word>(routine));
  if (!result.completed) {
    throw bus_error_fault();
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

constexpr bool is_in_place_pointer(Word pointer) {
  return is_thread_pointer(pointer) && index_of(pointer) >= abi::kFirstLoanSlot;
}

}  // namespace

// The same check as compiled code makes. The address is good only within a Visit.
std::byte* Activation::locate(Word pointer, std::size_t size, abi::Permission permission) {
  std::byte* address = capability_of(pointer).find(pointer, size, only(permission));
  if (address == nullptr) [[unlikely]] {
    throw access_fault(pointer, size, permission);
  }
  return address;
}

void Activation::read(GuestPointer from, std::span<std::byte> to) {
  if (!to.empty()) {
    const Visit visit(thread_, *attention);
    const std::byte* source = locate(from.unchecked(), to.size(), abi::Permission::kLoad);
    run_guarded(thread_.block.move_memory, to.data(), reinterpret_cast<Word>(source), to.size());
  }
}

void Activation::write(GuestPointer to, std::span<const std::byte> from) {
  if (!from.empty()) {
    const Visit visit(thread_, *attention);
    std::byte* target = locate(to.unchecked(), from.size(), abi::Permission::kStore);
    run_guarded(thread_.block.move_memory, target, reinterpret_cast<Word>(from.data()), from.size());
  }
}

std::optional<std::string> Activation::read_string(GuestPointer from, std::size_t limit) {
  const Word pointer = from.unchecked();
  const Visit visit(thread_, *attention);
  const Capability object = capability_of(pointer);
  const std::byte* first = object.find(pointer, 1, only(abi::Permission::kLoad));
  if (first == nullptr) {
    throw access_fault(pointer, 1, abi::Permission::kLoad);
  }
  const std::size_t room = object.length - (pointer - object.start);
  const Word end = run_guarded(thread_.block.find_byte, first, 0, limit < room ? limit + 1 : room);
  if (end == 0 && limit < room) {
    return std::nullopt;
  }
  if (end == 0) {
    throw access_fault(pointer + room, 1, abi::Permission::kLoad);
  }
  std::string copy(end - reinterpret_cast<Word>(first), '\0');
  run_guarded(thread_.block.move_memory, copy.data(), reinterpret_cast<Word>(first), copy.size());
  copy.resize(std::min(copy.size(), copy.find('\0')));  // Another thread may have shortened it meanwhile.
  return copy;
}

SharedMemory Activation::lend_copy(const LoanTerms& terms) {
  check_loan_size(terms);
  SharedMemory memory = instance_.with_room([&] { return instance_.heap().lend_copy(terms); });
  in_flight.store(memory.pointer, std::memory_order_release);
  return memory;
}

Word Activation::lend_fixed(std::byte* address, const LoanTerms& terms, std::shared_ptr<void> keep_alive) {
  check_loan_size(terms);
  const Word pointer = instance_.with_room([&] { return instance_.heap().lend_fixed(address, terms, keep_alive); });
  in_flight.store(pointer, std::memory_order_release);
  return pointer;
}

std::optional<Word> Activation::reserve_in_place() {
  const std::optional<Word> pointer = thread_.loan_slots.take();
  in_flight.store(pointer.value_or(0), std::memory_order_release);
  return pointer;
}

void Activation::place(Word pointer, std::byte* address, const LoanTerms& terms) {
  check_loan_size(terms);
  if (!is_in_place_pointer(pointer)) [[unlikely]] {
    refuse_to_place(pointer);
  }
  context_->place(pointer, address, terms);
}

void Activation::withdraw(Word pointer) noexcept {
  if (is_in_place_pointer(pointer)) {
    context_->withdraw(pointer);
  }
}

// What keeps the object that `pointer` is into, or null if it is not the sandbox's own.
std::shared_ptr<void> Activation::pin(Word pointer) {
  if (!is_thread_pointer(pointer)) {
    const Word root = instance_.heap().root_of(pointer);
    return instance_.globals().contains(root) ? instance_.globals().pin(root) : instance_.heap().pin(root);
  }
  const auto address = reinterpret_cast<std::uintptr_t>(capability_of(pointer).base);
  if (address - reinterpret_cast<std::uintptr_t>(context_->stack().data()) >= context_->stack().size()) {
    return nullptr;
  }
  const bool is_charged = context_->is_stack_shared();
  std::shared_ptr<void> stack = context_->share_stack();
  if (!is_charged) {
    instance_.with_room([&] { instance_.heap().charge_while_held(stack, kSharedStackCost); });
  }
  return stack;
}

SharedMemory Activation::share(GuestPointer pointer, std::size_t size) {
  const Word word = pointer.unchecked();
  if (size == 0) {
    return {word, {}, true, nullptr};
  }
  // Within the visit a slot keeps its base, so the object that is checked is the object that was pinned. The thread's
  // own table needs none.
  std::optional<Visit> visit;
  if (!is_thread_pointer(word)) {
    visit.emplace(thread_, *attention);
  }
  std::shared_ptr<void> keep_alive = pin(word);
  const Capability object = capability_of(word);
  std::byte* address = object.find(word, size, only(abi::Permission::kLoad));
  if (address == nullptr) {
    throw access_fault(word, size, abi::Permission::kLoad);
  }
  if (!keep_alive) {
    throw Fault(Reason::kPermission, text("cannot share ", name_of(describe(word)), ", which is only borrowed"));
  }
  return {word, {address, size}, (object.permissions & only(abi::Permission::kStore)) != 0, std::move(keep_alive)};
}

}  // namespace cheri_jni::capability

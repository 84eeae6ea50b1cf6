#include "libcheri-jni/capability/threads/context.h"

#include <algorithm>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

constexpr std::size_t kNotesSize = (abi::kFewestSlots - abi::kFirstLoanSlot) * sizeof(Object);
constexpr std::size_t kMostNarrowed = 1 << 15;

// Loans move slowly through the table. After this many slots, the pages behind them go back to the kernel.
constexpr std::uint32_t kLoanSlotsBetweenWipes = 64 * LoanSlots::kRun;

}  // namespace

Context& Context::deeper() {
  if (deeper_or_null() == nullptr) {
    deeper_.store(new Context(loan_slots_), std::memory_order_release);
  }
  return *deeper_or_null();
}

void Context::prepare(const abi::PointerFormat& format, std::size_t slot_count, std::size_t stack_size) {
  format_ = format;
  if (slots_.bytes().size() < slot_count * sizeof(abi::Slot)) {
    notes_ = Region(kNotesSize);
    slots_ = Region(slot_count * sizeof(abi::Slot));
    table_ = reinterpret_cast<abi::Slot*>(slots_.bytes().data());
  }
  if (stack_size < stack_.size()) {
    return;
  }
  const auto region = std::make_shared<Region>(round_up(std::max(stack_size + 1, kPagedSize), kPageSize));
  stack_ = region->bytes();
  stack_owner_ = region;
}

void Context::tidy() noexcept {
  while (!narrowed_.empty()) {
    end_narrowed(narrowed_.back());
    narrowed_.pop_back();
  }
  // A loan that is still placed is the embedder's mistake, but the next owner must not see it.
  if (placed_ != 0 || loan_slots_touched_ > kLoanSlotsBetweenWipes) {
    wipe();
  }
  if (is_stack_shared()) {
    wipe_memory(stack_);  // Its locals have ended, and whoever holds it should not hold their pages too.
    stack_ = {};
    stack_owner_.reset();
  }
  needs_tidying_ = false;
}

void Context::release() noexcept {
  table_ = nullptr;
  slots_ = Region();
  notes_ = Region();
  stack_ = {};
  stack_owner_.reset();
  narrowed_.shrink_to_fit();
  loan_slots_touched_ = 0;
}

void Context::wipe() noexcept {
  wipe_memory(slots_.bytes().first(abi::kFewestSlots * sizeof(abi::Slot)));  // The rest is never written.
  wipe_memory(notes_.bytes());
  placed_ = 0;
  loan_slots_touched_ = 0;
}

std::shared_ptr<void> Context::share_stack() {
  needs_tidying_ = true;
  return stack_owner_;
}

Object& Context::note_for(Word pointer) const {
  return reinterpret_cast<Object*>(notes_.bytes().data())[index_of(pointer) - abi::kFirstLoanSlot];
}

[[gnu::always_inline]] void Context::open_loan_slot(const Capability& capability, const Object& note) {
  abi::Slot& slot = table()[index_of(capability.start)];
  Object& place_of_note = note_for(capability.start);
  if (slot.start == 0 && ++loan_slots_touched_ > kLoanSlotsBetweenWipes) {
    needs_tidying_ = true;
  }
  write_slot(slot, capability);
  place_of_note = note;
}

[[gnu::always_inline]] void Context::place(Word pointer, std::byte* address, const LoanTerms& terms) {
  const auto size = static_cast<std::uint32_t>(terms.size);
  const bool has_narrowed = !narrowed_.empty();
  placed_ += note_for(pointer).is_live ? 0 : 1;
  open_loan_slot({pointer, address, size, loan_permissions(terms.writable)},
                 {Kind::kInPlaceLoan, true, terms.element_size, size, pointer, terms.element_name});
  if (has_narrowed) {
    follow_root(pointer);
  }
}

[[gnu::always_inline]] void Context::withdraw(Word pointer) noexcept {
  abi::Slot& slot = table()[index_of(pointer)];
  Object& note = note_for(pointer);
  const bool has_narrowed = !narrowed_.empty();
  if (note.is_live && note.start == pointer) {
    --placed_;
    note.is_live = false;
    revoke_slot(slot);
    if (has_narrowed) {
      follow_root(pointer);
    }
  }
}

[[gnu::noinline]] void Context::follow_root(Word root) noexcept {
  for (const Narrowed& narrowed : narrowed_) {
    if (narrowed.root == root) {
      follow_root(narrowed);
    }
  }
}

// The part is checked against the root's present bounds each time, so it never allows more than the root does.
void Context::follow_root(const Narrowed& narrowed) noexcept {
  Capability part = narrowed.capability;
  part.base =
      read_slot(table()[index_of(narrowed.root)]).find(narrowed.root + narrowed.offset, part.length, part.permissions);
  if (part.base == nullptr) {
    part.permissions = 0;
  }
  write_slot(table()[index_of(part.start)], part);
}

Word Context::narrow(Word parent, Capability part) {
  const std::optional<Word> pointer = narrowed_.size() < kMostNarrowed ? loan_slots_.take(format_) : std::nullopt;
  if (!pointer) {
    throw Fault(Reason::kLimitExceeded, "too many narrowed pointers to local variables and borrowed arrays");
  }
  Word root = table()[index_of(parent)].start;
  if (describe(parent).kind == Kind::kNarrowed) {
    const auto is_parent = [root](const Narrowed& other) { return other.capability.start == root; };
    root = std::find_if(narrowed_.rbegin(), narrowed_.rend(), is_parent)->root;
  }
  part.start = *pointer;
  const auto offset = static_cast<std::uint32_t>(part.base - read_slot(table()[index_of(root)]).base);
  needs_tidying_ = true;
  const std::scoped_lock lock(narrowed_mutex_);
  narrowed_.push_back({part, root, offset});
  open_loan_slot(part, {Kind::kNarrowed, false, 0, part.length, part.start, nullptr});
  return part.start;
}

void Context::end_narrowed(const Narrowed& narrowed) noexcept {
  revoke_slot(table()[index_of(narrowed.capability.start)]);
  loan_slots_.give_back(format_, narrowed.capability.start);
}

void Context::end_narrowed_locals() {
  if (narrowed_.empty()) {
    return;
  }
  const std::scoped_lock lock(narrowed_mutex_);
  std::erase_if(narrowed_, [this](const Narrowed& narrowed) {
    const Capability root = read_slot(table()[index_of(narrowed.root)]);
    if (index_of(narrowed.root) >= abi::kFirstLoanSlot || (root.start == narrowed.root && root.permissions != 0)) {
      return false;
    }
    end_narrowed(narrowed);
    return true;
  });
}

std::vector<Word> Context::narrowed_roots() {
  const std::scoped_lock lock(narrowed_mutex_);
  std::vector<Word> roots;
  roots.reserve(narrowed_.size());
  for (const Narrowed& narrowed : narrowed_) {
    roots.push_back(narrowed.root);
  }
  return roots;
}

Object Context::describe(Word pointer) const {
  const Capability capability = capability_of(pointer);
  if (!is_loan(pointer)) {
    const Kind kind = capability.start == 0 ? Kind::kNothing : Kind::kLocal;
    return {kind, capability.permissions != 0, 0, capability.length, capability.start, nullptr};
  }
  Object object = note_for(pointer);
  object.is_live |= capability.permissions != 0;
  return object;
}

}  // namespace cheri_jni::capability

#include "jvm/boundary/resources/buffer_loans.h"

namespace cheri_jni::boundary {

// Java may free the memory on any thread, even while the JNI context is being destroyed. `owner_` is valid until the
// loan has ended, and the JNI context ends every loan, under its lock, before it goes.
class BufferLoans::Loan : public jdk::Borrower {
 public:
  Loan(BufferLoans& owner, Quota::Place place, Word pointer, bool is_tracked, bool is_whole, GlobalReference view)
      : owner_(&owner),
        place_(std::move(place)),
        pointer_(pointer),
        is_tracked_(is_tracked),
        is_whole_(is_whole),
        view_(std::move(view)) {}

  [[nodiscard]] Word pointer() const { return pointer_; }

  // Notes that the sandbox is being given the pointer. Refuses if the loan has ended; and unless `buffer` has just
  // been secured, if it is not the one that the loan was made for.
  bool lend_again(JNIEnv* env, const jdk::DirectBuffer& buffer, bool is_secured) {
    const std::lock_guard lock(mutex_);
    if (owner_ == nullptr || (!is_secured && !env->IsSameObject(view_.get(), buffer.object()))) {
      return false;
    }
    lent_at_ = ++owner_->lendings_;
    if (is_secured && !env->IsSameObject(view_.get(), buffer.object())) {
      GlobalReference previous = std::exchange(view_, GlobalReference(env, buffer.object(), Strength::kWeak));
      if (oldest_view_.is_collected(env)) {
        oldest_view_ = std::move(previous);
      }
    }
    if (held_) {
      return true;
    }
    held_ = GlobalReference(env, buffer.object(), Strength::kStrong);
    ++owner_->awake_;
    return true;
  }

  // Zero unless the loan keeps a buffer alive.
  std::uint64_t lent_at_if_awake() {
    const std::lock_guard lock(mutex_);
    return held_ ? lent_at_ : 0;
  }

  bool let_go(std::uint64_t lent_at) {
    const std::lock_guard lock(mutex_);
    if (!held_ || lent_at != lent_at_) {
      return false;
    }
    if (is_tracked_) {
      stop_holding();
    } else {
      end_while_locked();
    }
    return true;
  }

  // Zero unless Java has collected the slices that the loan was made for.
  std::uint64_t lent_at_if_abandoned(JNIEnv* env) {
    const std::lock_guard lock(mutex_);
    return owner_ != nullptr && !is_whole_ && view_.is_collected(env) && oldest_view_.is_collected(env) ? lent_at_ : 0;
  }

  [[nodiscard]] bool is_tracked() const { return is_tracked_; }

  bool has_ended() {
    const std::lock_guard lock(mutex_);
    return owner_ == nullptr;
  }

  void on_freed() noexcept override {
    const std::lock_guard lock(mutex_);
    end_while_locked();
  }

 private:
  void stop_holding() {
    if (held_) {
      held_ = {};
      --owner_->awake_;
    }
  }

  void end_while_locked() {
    if (owner_ == nullptr) {
      return;
    }
    try {
      owner_->instance_.end_loan(pointer_);
    } catch (const Fault& fault) {
      owner_->instance_.terminate(fault);
    }
    stop_holding();
    view_ = {};
    oldest_view_ = {};
    place_.reset();
    owner_ = nullptr;
  }

  std::mutex mutex_;
  BufferLoans* owner_;
  std::optional<Quota::Place> place_;
  const Word pointer_;
  const bool is_tracked_;
  const bool is_whole_;   // Of an allocation, which only Java's free ends.
  GlobalReference view_;  // Weak, as is the next. The newest buffer that it was lent for.
  GlobalReference oldest_view_;
  GlobalReference held_;
  std::uint64_t lent_at_ = 0;
};

BufferLoans::Lent BufferLoans::find(JNIEnv* env, const jdk::DirectBuffer& buffer) {
  std::shared_ptr<Loan> loan;
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = loans_.find({buffer.address(), buffer.size(), buffer.is_writable()});
        found != loans_.end()) {
      loan = found->second;
    }
  }
  return loan && loan->lend_again(env, buffer, false) ? Lent{loan->pointer(), loan} : Lent{};
}

BufferLoans::Lent BufferLoans::lend(JNIEnv* env, Guest& guest, const jdk::DirectBuffer& buffer, std::uint64_t epoch) {
  const std::shared_ptr<jdk::DirectMemory> memory = buffer.secure(env);
  const Range range{buffer.address(), buffer.size(), buffer.is_writable()};
  const auto find_by_range = [&] {
    const auto found = loans_.find(range);
    return found != loans_.end() && found->second->lend_again(env, buffer, true) ? found->second : nullptr;
  };
  const bool at_limit = quota_.is_full();
  if (at_limit) {
    jvm.jvmti->ForceGarbageCollection();
  }
  {
    const std::lock_guard lock(mutex_);
    if (const std::shared_ptr<Loan> loan = find_by_range()) {
      return {loan->pointer(), loan};
    }
    prune(env, at_limit);
  }

  // Memory that is not the JDK's has only its buffer to keep it alive, until no thread can be using the loan.
  std::shared_ptr<void> keep_alive = memory;
  if (!memory) {
    const LocalReference parent = buffer.attachment(env);
    keep_alive = std::make_shared<GlobalReference>(env, parent ? parent.get() : buffer.object(), Strength::kStrong);
  }
  GlobalReference view(env, buffer.object(), Strength::kWeak);
  const jdk::BufferElement element = buffer.element();
  const Word pointer = guest.lend_fixed(reinterpret_cast<std::byte*>(buffer.address()),
                                        {buffer.size(), buffer.is_writable(), element.name, element.size}, keep_alive);

  const std::lock_guard lock(mutex_);
  std::shared_ptr<Loan> loan;
  bool is_new = false;
  try {
    loan = find_by_range();  // Another thread may have been quicker.
    is_new = !loan;
    if (is_new) {
      loan = std::make_shared<Loan>(*this, quota_.admit(epoch), pointer, memory != nullptr,
                                    memory && memory->size() == buffer.size(), std::move(view));
    }
  } catch (const Fault&) {
    instance_.end_loan(pointer);
    throw;
  }
  if (!is_new) {
    instance_.end_loan(pointer);
    return {loan->pointer(), loan};
  }
  loans_.insert_or_assign(range, loan);
  if ((memory && !memory->add_borrower(loan)) || !loan->lend_again(env, buffer, true)) {
    loan->on_freed();
    fail(Reason::kUseAfterFree, "Java has just freed or unmapped this direct buffer's memory");
  }
  return {pointer, loan};
}

// Each slice of a pooled buffer is a loan of its own, and the pool may never be freed. A library may keep a slice's
// address after Java has collected the slice. But once a later slice has overlapped it, the pool has taken that memory
// back.
void BufferLoans::end_superseded(JNIEnv* env, bool at_limit) {
  std::map<std::uint64_t, decltype(loans_)::const_pointer, std::greater<>> abandoned;  // Newest first.
  for (const auto& entry : loans_) {
    if (const std::uint64_t lent_at = entry.second->lent_at_if_abandoned(env); lent_at != 0) {
      abandoned.emplace(lent_at, &entry);
    }
  }
  std::map<std::uintptr_t, std::uintptr_t> spared;  // From end to start. They do not overlap.
  for (const auto& [lent_at, entry] : abandoned) {
    const auto [start, size, is_writable] = entry->first;
    const auto next = spared.upper_bound(start);
    if (at_limit || !entry->second->is_tracked() || size == 0 ||
        (next != spared.end() && next->second < start + size)) {
      entry->second->on_freed();
    } else {
      spared.emplace(start + size, start);
    }
  }
}

void BufferLoans::prune(JNIEnv* env, bool at_limit) {
  constexpr std::size_t kFewLoans = 16;
  constexpr std::size_t kCrowd = 1024;
  if (at_limit || loans_.size() >= kFewLoans + 2 * size_after_pruning_) {
    if (at_limit || loans_.size() >= kCrowd) {
      end_superseded(env, at_limit);
    }
    std::erase_if(loans_, [](const auto& entry) { return entry.second->has_ended(); });
    size_after_pruning_ = loans_.size();
  }
}

void BufferLoans::end_all() {
  const std::lock_guard lock(mutex_);
  for (const auto& [range, loan] : loans_) {
    loan->on_freed();
  }
  loans_.clear();
  size_after_pruning_ = 0;
}

std::vector<BufferLoans::Candidate> BufferLoans::list_idle() {
  std::vector<Candidate> candidates;
  const std::lock_guard lock(mutex_);
  for (const auto& [range, loan] : loans_) {
    if (const std::uint64_t lent_at = loan.use_count() == 1 ? loan->lent_at_if_awake() : 0; lent_at != 0) {
      candidates.push_back({loan, loan->pointer(), lent_at});
    }
  }
  return candidates;
}

bool BufferLoans::let_go(const Candidate& candidate) { return candidate.loan->let_go(candidate.lent_at); }

}  // namespace cheri_jni::boundary

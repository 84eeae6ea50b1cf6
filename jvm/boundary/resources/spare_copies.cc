#include "jvm/boundary/resources/spare_copies.h"

#include <algorithm>

namespace cheri_jni::boundary {

SpareCopies::~SpareCopies() { std::ranges::for_each(entries_, drop); }

// One that is on loan stays in the table until it is released.
void SpareCopies::drop(Entry& entry) {
  if (const std::shared_ptr<Copy> copy = entry.copy.lock()) {
    Copies::abandon(*copy);
  }
  entry = {};
}

// Memory that last had the same size is tried first, as it is sure to suit.
std::shared_ptr<Copy> SpareCopies::take(std::uint64_t epoch, const LoanTerms& terms) {
  constexpr long kTableAndThis = 2;
  for (const bool wants_same_size : {true, false}) {
    for (Entry& entry : entries_) {
      if (entry.epoch != epoch || entry.pointer != 0 || (entry.size == terms.size) != wants_same_size) {
        continue;
      }
      std::shared_ptr<Copy> copy = entry.copy.lock();
      if (copy.use_count() == kTableAndThis && copy->state == Copy::kSpare && !copy->has_array &&
          copy->memory.reusable->lend_again(terms, copy->memory.pointer, copy->memory.bytes)) {
        entry.pointer = copy->memory.pointer;
        entry.size = terms.size;
        return copy;
      }
    }
  }
  return nullptr;
}

// Only now and then does a new copy take an old one's place, or a thread that needs more than there are would pay for
// that at each loan.
bool SpareCopies::add(Copies& table, std::uint64_t epoch, const std::shared_ptr<Copy>& copy) {
  constexpr std::size_t kMissesPerReplacement = 16;
  auto* entry = std::ranges::find_if(entries_, [](const Entry& each) { return each.copy.expired(); });
  if (entry == entries_.end()) {
    if (++misses_ % kMissesPerReplacement != 0) {
      return false;
    }
    entry = &entries_[misses_ / kMissesPerReplacement % entries_.size()];
    drop(*entry);
  }
  if (!table.add_reusable(copy, epoch)) {
    return false;
  }
  *entry = {epoch, copy->memory.pointer, copy->memory.bytes.size(), copy.get(), copy};
  return true;
}

std::shared_ptr<Copy> SpareCopies::find(std::uint64_t epoch, Word pointer) {
  for (const Entry& entry : entries_) {
    if (entry.pointer == pointer && entry.epoch == epoch) {
      if (std::shared_ptr<Copy> copy = entry.copy.lock(); copy && copy->is_on_loan()) {
        return copy;
      }
    }
  }
  return nullptr;
}

bool SpareCopies::give_back(Copy& copy) {
  auto* entry = std::ranges::find(entries_, &copy, &Entry::address);
  if (entry == entries_.end() || entry->pointer == 0 || !copy.change_state(entry->pointer, Copy::kSpare)) {
    return false;
  }
  entry->pointer = 0;
  copy.memory.reusable->take_back();
  return true;
}

}  // namespace cheri_jni::boundary

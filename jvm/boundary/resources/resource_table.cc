#include "jvm/boundary/resources/resource_table.h"

namespace cheri_jni::boundary {

ResourceTable::ResourceTable(Instance& instance, Quota& quota)
    : globals(quota),
      copies(instance, quota),
      kept_arrays(quota),
      buffers(instance, quota),
      exports(std::make_shared<Exports>(quota.limit())),
      instance_(instance) {}

ResourceTable::~ResourceTable() {
  end_all();
  exports->abandon(instance_);
}

void ResourceTable::end_all() {
  globals.remove_all();
  std::vector<Word> pointers;
  copies.list(pointers, false);
  for (const Word pointer : pointers) {
    end_copy(pointer, 0);
  }
  copies.end_reusable();
  for (const KeptArrays::Entry& entry : kept_arrays.list()) {
    kept_arrays.remove(entry);
  }
  buffers.end_all();
}

// Only what the sandbox had received before the scan began is a candidate. If the sandbox then mentions it nowhere, it
// has no honest way to come by it again: except for a direct buffer or a critical copy, which notice being lent again.
Leaks ResourceTable::scan(bool sweep_references) {
  std::vector<Word> words;
  globals.list_idle(words);
  const std::size_t first_copy = words.size();
  copies.list(words, true);
  const std::size_t first_kept = words.size();
  const std::vector<KeptArrays::Entry> kept = kept_arrays.list();
  for (const KeptArrays::Entry& entry : kept) {
    words.push_back(entry.pointer);
  }
  const std::size_t first_buffer = words.size();
  const std::vector<BufferLoans::Candidate> loans = buffers.list_idle();
  for (const BufferLoans::Candidate& loan : loans) {
    words.push_back(loan.pointer);
  }

  const std::vector<bool> is_mentioned = instance_.scan(words);
  Leaks leaks;
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (is_mentioned[index]) {
      continue;
    }
    if (index < first_copy) {
      leaks.references += sweep_references ? globals.remove(words[index]) : globals.report_leak(words[index]);
    } else if (index < first_kept) {
      leaks.buffers += end_copy(words[index], 0, true);
    } else if (index < first_buffer) {
      leaks.buffers += kept_arrays.remove(kept[index - first_kept]);
    } else {
      leaks.buffers += BufferLoans::let_go(loans[index - first_buffer]);
    }
  }
  return leaks;
}

Holdings ResourceTable::holdings() const {
  return {.references = globals.size(),
          .buffers = copies.size() + kept_arrays.size() + buffers.size(),
          .exports = exports->size()};
}

[[gnu::noinline]] ResourceTable& InstanceResources::make_table() {
  auto made = std::make_unique<ResourceTable>(instance, quota);
  ResourceTable* winner = nullptr;
  return table_.compare_exchange_strong(winner, made.get()) ? *made.release() : *winner;
}

}  // namespace cheri_jni::boundary

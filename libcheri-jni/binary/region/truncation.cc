#include "libcheri-jni/binary/region/truncation.h"

#include <sys/mman.h>

#include <mutex>

#include "libcheri-jni/binary/region/reservation.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/fault_signals.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

struct WatchedMappings {
  std::mutex mutex;
  RangeMap<std::shared_ptr<TruncationWatch>> ranges;
  std::uint64_t changes = 0;
  std::atomic<bool (*)(siginfo_t&, ucontext_t&)> offer = nullptr;
};

// Never destroyed: Java threads run on while the process exits.
WatchedMappings& watched_mappings() {
  static auto* const mappings = new WatchedMappings;
  return *mappings;
}

[[gnu::tls_model("initial-exec")]] constinit thread_local std::uint64_t changes_at_last_signal = 0;

// The signal comes from an access to a mapped file, which no holder of the mutex makes, nor malloc or the log.
bool survive_truncation(siginfo_t& details, ucontext_t& context) {
  WatchedMappings& mappings = watched_mappings();
  const std::lock_guard lock(mappings.mutex);
  const auto* found = mappings.ranges.find(reinterpret_cast<Word>(details.si_addr));
  if (found == nullptr) {
    // The mapping may have been replaced since the access. If not, a second try ends up here again.
    return std::exchange(changes_at_last_signal, mappings.changes) != mappings.changes;
  }
  const auto [range, watch] = *found;
  if (const auto offer = mappings.offer.load(); watch->is_plain_error && offer != nullptr && offer(details, context)) {
    if (!watch->is_logged.exchange(true)) {
      log_line(text(watch->cause, ", so Java got an InternalError."));
    }
    return true;
  }
  if (!map_zeros(range)) {
    return false;
  }
  mappings.ranges.erase(range);
  ++mappings.changes;
  if (!watch->is_lost.exchange(true)) {
    log_line(text(watch->cause, ", so Java now sees zeros there."));
  }
  return true;
}

}  // namespace

bool change_watched_mapping(Range range, const std::shared_ptr<TruncationWatch>& watch,
                            const std::function<bool()>& change) {
  if (watch != nullptr) {
    set_recovery(SIGBUS, Recoverer::kWatchedMapping, survive_truncation);
  }
  WatchedMappings& mappings = watched_mappings();
  const std::lock_guard lock(mappings.mutex);
  if (!change()) {
    return false;
  }
  ++mappings.changes;
  if (watch != nullptr) {
    mappings.ranges.assign(range, watch);
  } else {
    mappings.ranges.erase(range);
  }
  return true;
}

std::shared_ptr<std::byte> map_empty_file(Word address, Word size, const std::shared_ptr<TruncationWatch>& watch) {
  const Descriptor empty(memfd_create("cheri-jni-empty", MFD_CLOEXEC));
  void* pages = mmap(reinterpret_cast<void*>(address), size, PROT_READ | PROT_WRITE, MAP_SHARED, empty.get(), 0);
  if (pages == MAP_FAILED || (address != 0 && !is_as_asked(pages, {address, address + size}))) {
    return nullptr;
  }
  madvise(pages, size, MADV_DONTDUMP);
  const Range range{reinterpret_cast<Word>(pages), reinterpret_cast<Word>(pages) + size};
  change_watched_mapping(range, watch, [] { return true; });
  return {static_cast<std::byte*>(pages), [range](std::byte* start) {
            change_watched_mapping(range, nullptr, [&] { return munmap(start, range.size()) == 0; });
          }};
}

void offer_truncations_to(bool (*offer)(siginfo_t&, ucontext_t&)) { watched_mappings().offer = offer; }

}  // namespace cheri_jni::binary

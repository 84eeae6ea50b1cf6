#include "jvm/agent/reporting/statistics.h"

#include "jvm/agent/reporting/monitoring.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {

void Statistics::count_reset(Cause cause) {
  const int faults = cause == Cause::kFault ? 1 : 0;
  counts_[kFaults] += faults;
  ++counts_[kResets];
  post_event({Event::Type::kReset, policy_.name, "", {faults}});
}

void Statistics::count_scan(std::chrono::nanoseconds duration, std::uint64_t leaked_buffers,
                            std::uint64_t leaked_references) {
  post_event({Event::Type::kScan,
              policy_.name,
              "",
              {duration.count(), static_cast<jlong>(leaked_buffers), static_cast<jlong>(leaked_references)}});
  ++counts_[kScans];
  counts_[kLeakedBuffers] += leaked_buffers;
  if (leaked_references != 0 && counts_[kLeakedReferences].fetch_add(leaked_references) == 0) {
    log_line(
        text("sandbox \"", policy_.name, "\" no longer mentions ", leaked_references, " of its global references. ",
             policy_.sweep_references
                 ? "They were deleted."
                 : "Unless Java keeps them in a long, they have leaked; sweep_references in a policy deletes them.",
             " Later leaks are only counted, in Sandboxes.statistics."));
  }
}

void Statistics::add_to(Figures& figures) const {
  for (std::size_t figure = 0; figure < kFigureCount; ++figure) {
    figures[figure] += static_cast<std::int64_t>(counts_[figure]);
  }
}

}  // namespace cheri_jni::agent

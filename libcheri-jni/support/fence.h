// A full memory fence split in two, so that the side that runs on every call costs nothing.
#pragma once

#include <atomic>

namespace cheri_jni {

// If one thread stores A, calls light_fence and loads B, while another stores B, calls heavy_fence and loads A, then at
// least one of them sees the other's store.
inline void light_fence() { std::atomic_signal_fence(std::memory_order_seq_cst); }
void heavy_fence();

// Once before the first heavy_fence; more often does no harm. Throws SetupError if the kernel lacks membarrier.
void prepare_fences();

}  // namespace cheri_jni

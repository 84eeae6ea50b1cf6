#include "libcheri-jni/arch/x86_64/translated/features.h"

#include <asm/hwcap2.h>
#include <cpuid.h>
#include <sys/auxv.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "libcheri-jni/arch/x86_64/processor.h"
#include "libcheri-jni/arch/x86_64/translated/state.h"
#include "libcheri-jni/support/setup_error.h"

namespace cheri_jni::translator {
namespace {

using Leaf = std::array<std::uint32_t, 4>;

constexpr std::uint32_t kAll = UINT32_MAX;
constexpr std::uint32_t kExtended = 0x80000000;

// In a virtual machine each cpuid takes tens of microseconds, and glibc asks for the same leaves hundreds of times.
Leaf host_cpuid(std::uint32_t leaf, std::uint32_t subleaf) {
  static std::mutex mutex;
  static auto& known = *new std::map<std::pair<std::uint32_t, std::uint32_t>, Leaf>;  // Guests outlive destructors.
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = known.try_emplace({leaf, subleaf});
  if (Leaf& words = entry->second; is_new) {
    __cpuid_count(leaf, subleaf, words[0], words[1], words[2], words[3]);
  }
  return entry->second;
}

Leaf masked(std::uint32_t leaf, std::uint32_t subleaf, Leaf mask) {
  std::ranges::transform(host_cpuid(leaf, subleaf), mask, mask.begin(), std::bit_and());
  return mask;
}

}  // namespace

bool can_use_gs() { return (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0; }

void check_processor() {
  if (arch::processor_level() < 3) {
    throw SetupError("translated sandboxes need an x86-64-v3 processor (AVX2). Use isolation=process.");
  }
}

std::array<std::uint32_t, 4> guest_cpuid(std::uint32_t leaf, std::uint32_t subleaf) {
  constexpr std::uint32_t kHypervisor = 1U << 31;
  constexpr std::uint32_t kManyThreads = 1U << 28;
  constexpr std::uint32_t kFastStrings = 1U << 9;
  constexpr std::uint32_t kFastShortStrings = 1U << 4;
  constexpr std::uint32_t kTopology = 1U << 22;
  constexpr std::uint32_t kRdtscp = 1U << 27;
  constexpr std::uint32_t kNoExecute = 1U << 20;
  constexpr std::uint32_t kSyscall = 1U << 11;
  constexpr std::uint32_t kImageSize = sizeof(XsaveImage);
  constexpr std::uint32_t kMostSubleaves = 16;
  if (leaf > host_cpuid(leaf & kExtended, 0)[0]) {
    return {};
  }
  switch (leaf) {
    case 0:
    case 2:     // Caches.
    case 0x15:  // Clocks.
    case 0x16:
    case kExtended:
    case kExtended + 2:  // The name.
    case kExtended + 3:
    case kExtended + 4:
    case kExtended + 5:  // Caches.
    case kExtended + 6:
    case kExtended + 7:  // Clocks.
    case kExtended + 0x1e:
      return host_cpuid(leaf, 0);
    case 4:  // Caches and cores.
    case 0xb:
    case 0x1f:
    case kExtended + 0x1d:
      return subleaf < kMostSubleaves ? host_cpuid(leaf, subleaf) : Leaf{};
    case 1:
      return masked(
          1, 0,
          {kAll, kAll,
           bit_SSE3 | bit_PCLMUL | bit_SSSE3 | bit_FMA | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_MOVBE |
               bit_POPCNT | bit_AES | bit_XSAVE | bit_OSXSAVE | bit_AVX | bit_F16C | bit_RDRND | kHypervisor,
           bit_FPU | bit_TSC | bit_CX8 | bit_CMOV | bit_CLFSH | bit_MMX | bit_FXSAVE | bit_SSE | bit_SSE2 |
               kManyThreads});
    case 7:
      if (subleaf != 0) {
        return subleaf == 1 ? masked(7, 1, {bit_AVXVNNI}) : Leaf{};
      }
      return masked(7, 0,
                    {1,
                     bit_FSGSBASE | bit_BMI | bit_AVX2 | bit_BMI2 | kFastStrings | bit_RDSEED | bit_ADX |
                         bit_CLFLUSHOPT | bit_CLWB | bit_SHA,
                     bit_GFNI | bit_VAES | bit_VPCLMULQDQ | bit_RDPID, kFastShortStrings});
    case 0xd:
      if (subleaf == 0) {
        return {kAllParts, kImageSize, kImageSize, 0};
      }
      return subleaf == 2 ? Leaf{sizeof(VectorHalves), offsetof(XsaveImage, high)} : Leaf{};
    case kExtended + 1:
      return masked(
          leaf, 0,
          {kAll, 0, bit_LAHF_LM | bit_LZCNT | bit_PRFCHW | kTopology, kSyscall | kNoExecute | kRdtscp | bit_LM});
    case kExtended + 8:
      return masked(leaf, 0, {kAll, 0, kAll, 0});
    default:
      return {};
  }
}

}  // namespace cheri_jni::translator

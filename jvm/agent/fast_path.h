// The short way into a Global capability sandbox.
//
// A call the long way leaves its thread a fast path: the results of all its look-ups and checks, and a ticket. The
// sandbox changes its ticket whenever one of those results could change, and any call the long way voids the thread's
// own. So while the two agree, native_entry.S has only to publish the call, seal its references and enter.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>

#include "jvm/agent/calls.h"
#include "jvm/boundary/boundary.h"

namespace cheri_jni::agent {

// What a native method needs on the fast path. Only `ticket` is read until that names a sandbox's.
struct Route {
  static inline const std::atomic<std::uint64_t> kNoTicket = ~std::uint64_t{0};

  // For a function that is the same in every instance. Thread-safe. Says whether fast paths can carry the method.
  bool publish(const std::atomic<std::uint64_t>& sandbox_ticket, const boundary::NativeMethod& declaration,
               EntryPoint entry);
  [[nodiscard]] bool is_published() const { return ticket.load(std::memory_order_relaxed) != &kNoTicket; }

  std::atomic<const std::atomic<std::uint64_t>*> ticket = &kNoTicket;
  std::atomic<Word> function = 0;
  std::atomic<const boundary::NativeMethod*> method = nullptr;
  std::atomic<std::uint8_t> references = 0;  // As in NativeMethod::reference_registers.
};

// As the last use that a visit makes of the Global cell.
void offer_fast_path(JNIEnv* env, Visit& visit, Cell& cell);

}  // namespace cheri_jni::agent

// Running something in a cell, and what becomes of the cell afterwards.
#pragma once

#include <jni.h>

#include <memory>
#include <utility>

#include "jvm/agent/calls.h"
#include "jvm/agent/graveyard.h"
#include "jvm/agent/sandbox.h"
#include "jvm/agent/seat.h"

namespace cheri_jni::agent {

// In a handler: leaves the visit's cell, and says what to tell Java. The cell is closed if its instance has ended.
[[gnu::cold]] Fault end_failed_visit(Visit& visit);

// Global and Object scope. Enters the seat, unless the visit is there already. Gives what `action(cell)` does, or
// throws Fault.
template <typename Action>
[[gnu::always_inline]] inline auto in_seat(JNIEnv* env, Visit& visit, Seat& seat, const Action& action) {
  try {
    Cell& cell = visit.cell() != nullptr ? *visit.cell() : seat.enter(env, visit);
    const auto result = action(cell);
    if (cell.is_closed()) [[unlikely]] {
      visit.leave();
      seat.renew();
      reap(env);
    }
    return result;
  } catch (...) {
    const Fault fault = end_failed_visit(visit);
    seat.renew();
    reap(env);
    throw Fault(fault);
  }
}

// Method scope.
template <typename Action>
auto in_fresh_cell(JNIEnv* env, Visit& visit, Sandbox& sandbox, const Action& action) {
  std::shared_ptr<Cell> cell = sandbox.take_unused_cell();
  decltype(action(*cell)) result{};
  try {
    visit.guard(cell.get());
    visit.enter(*cell);
    cell->start(env);
    result = action(*cell);
  } catch (...) {
    const Fault fault = end_failed_visit(visit);
    bury(std::move(cell));
    reap(env);
    throw Fault(fault);
  }
  visit.leave();
  sandbox.give_back(env, std::move(cell));
  return result;
}

}  // namespace cheri_jni::agent

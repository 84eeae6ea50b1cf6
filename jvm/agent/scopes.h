// Running something in a cell, and what becomes of the cell afterwards.
#pragma once

#include <jni.h>

#include <memory>
#include <utility>

#include "jvm/agent/calls.h"
#include "jvm/agent/graveyard.h"
#include "jvm/agent/normal_end.h"
#include "jvm/agent/reclaim.h"
#include "jvm/agent/sandbox.h"
#include "jvm/agent/seat.h"

namespace cheri_jni::agent {

// In a handler: leaves the visit's cell, and says what to tell Java. The cell is closed if its instance has ended.
[[gnu::cold]] Fault end_failed_visit(Visit& visit);

[[gnu::cold]] void leave_closed_cell(JNIEnv* env, Visit& visit, Seat& seat);
void finish_after_call(JNIEnv* env, Visit& visit, Cell& cell);

// Global and Object scope. Enters the seat, unless the visit is there already. Gives what `action(cell)` does, or
// throws Fault.
template <typename Action>
[[gnu::always_inline]] inline auto in_seat(JNIEnv* env, Visit& visit, Seat& seat, const Action& action) {
  try {
    Cell& cell = visit.cell() != nullptr ? *visit.cell() : seat.enter(env, visit);
    const auto result = action(cell);
    if (cell.is_closed()) [[unlikely]] {
      leave_closed_cell(env, visit, seat);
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
  std::shared_ptr<Cell> cell;
  decltype(action(*cell)) result{};
  try {
    despite_shortage(env, [&] {
      if (cell != nullptr) [[unlikely]] {
        visit.leave();
        bury(std::move(cell));
      }
      cell = sandbox.take_unused_cell();
      visit.guard(cell.get());
      visit.enter(*cell);
      cell->start(env);
    });
    result = action(*cell);
    if (cell->instance().needs_finish()) {
      finish_after_call(env, visit, *cell);
    }
  } catch (...) {
    const Fault fault = end_failed_visit(visit);
    if (cell != nullptr) {
      bury(std::move(cell));
    }
    reap(env);
    throw Fault(fault);
  }
  visit.leave();
  sandbox.give_back(env, std::move(cell));
  return result;
}

}  // namespace cheri_jni::agent

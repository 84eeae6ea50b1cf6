#include "jvm/agent/scopes.h"

#include "jvm/agent/exceptions.h"
#include "jvm/agent/java_support.h"
#include "jvm/agent/watchdog.h"

namespace cheri_jni::agent {

Fault end_failed_visit(Visit& visit) {
  Fault fault = current_fault();
  if (Cell* cell = visit.cell()) {
    if (visit.timed_out() && fault.reason() == Reason::kTerminated) {
      fault = as_timeout(fault, cell->time_limit());
    }
    const bool never_started = fault.reason() == Reason::kUnavailable && cell->is_closed();
    if (!never_started && cell->instance().has_ended()) {
      cell->fail(fault);
    } else {
      cell->sandbox().fault_log().write(FaultLog::Occasion::kCallAlone, fault);
    }
  }
  visit.leave();
  return fault;
}

void leave_closed_cell(JNIEnv* env, Visit& visit, Seat& seat) {
  const std::shared_ptr<Cell> cell = visit.cell()->shared_from_this();
  visit.leave();
  seat.renew();
  finish_if_idle(env, *cell);
  reap(env);
}

void finish_after_call(JNIEnv* env, Visit& visit, Cell& cell) {
  const ExceptionAside aside(env);
  visit.enter(cell);  // The time limit starts again.
  cell.finish(env);
  env->ExceptionClear();
}

}  // namespace cheri_jni::agent

#include "jvm/agent/scopes.h"

#include "jvm/agent/exceptions.h"
#include "jvm/agent/watchdog.h"

namespace cheri_jni::agent {

Fault end_failed_visit(Visit& visit) {
  Fault fault = current_fault();
  if (Cell* cell = visit.cell()) {
    if (cell->instance().has_ended()) {
      cell->close(Cell::Loss::kFault);
    }
    if (visit.timed_out() && fault.reason() == Reason::kTerminated) {
      fault = as_timeout(fault, cell->sandbox().authority().policy().limits.timeout);
    }
  }
  visit.leave();
  return fault;
}

}  // namespace cheri_jni::agent

#include "jvm/agent/lane.h"

#include <cstddef>
#include <utility>

#include "jvm/agent/exceptions.h"
#include "jvm/agent/lane_layout.h"
#include "jvm/agent/scopes.h"
#include "libcheri-jni/capability/lane.h"

namespace cheri_jni::agent {
namespace {

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winvalid-offsetof"  // ThreadCalls has a unique_ptr, but nothing virtual.
static_assert(offsetof(Route, ticket) == CHERI_JNI_ROUTE_TICKET);
static_assert(offsetof(Route, function) == CHERI_JNI_ROUTE_FUNCTION);
static_assert(offsetof(Route, method) == CHERI_JNI_ROUTE_METHOD);
static_assert(offsetof(Route, references) == CHERI_JNI_ROUTE_REFERENCES);
static_assert(offsetof(ThreadCalls, lane.ticket) == CHERI_JNI_LANE_TICKET);
static_assert(offsetof(ThreadCalls, lane.cell) == CHERI_JNI_LANE_CELL);
static_assert(offsetof(ThreadCalls, lane.env) == CHERI_JNI_LANE_ENV);
static_assert(offsetof(ThreadCalls, lane.stack_floor) == CHERI_JNI_LANE_STACK_FLOOR);
static_assert(offsetof(ThreadCalls, lane.count) == CHERI_JNI_LANE_COUNT);
static_assert(offsetof(ThreadCalls, lane.call.turned) == CHERI_JNI_LANE_TURNED);
static_assert(offsetof(ThreadCalls, lane.call.stride) == CHERI_JNI_LANE_STRIDE);
static_assert(offsetof(ThreadCalls, lane.call.calls_left) == CHERI_JNI_LANE_CALLS_LEFT);
static_assert(offsetof(ThreadCalls, lane.call.environment) == CHERI_JNI_LANE_ENVIRONMENT);
static_assert(offsetof(ThreadCalls, lane.call.method) == CHERI_JNI_LANE_METHOD);
static_assert(offsetof(ThreadCalls, lane.call.references) == CHERI_JNI_LANE_REFERENCES);
static_assert(offsetof(ThreadCalls, lane.record.entered) == CHERI_JNI_LANE_ENTERED);
static_assert(offsetof(ThreadCalls, lane.record.serial) == CHERI_JNI_LANE_SERIAL);
#pragma clang diagnostic pop

// A lane points into what the boundary and the runtime keep for its thread, which may yet call Java while it exits.
// This is made after theirs, and so is destroyed first.
bool is_exiting() {
  static constinit thread_local bool has_begun = false;
  struct Watch {
    ~Watch() {
      has_begun = true;
      if (this_threads_calls != nullptr) {
        this_threads_calls->lane.ticket = 0;
      }
    }
  };
  static thread_local const Watch watch;
  return has_begun;
}

}  // namespace

bool Route::publish(const std::atomic<std::uint64_t>& sandbox_ticket, const boundary::NativeMethod& declaration,
                    EntryPoint entry) {
  const std::optional<std::uint8_t> registers = declaration.reference_registers();
  if (registers) {
    function = capability::lane_address_of(entry);
    method = &declaration;
    references = *registers;
    ticket = &sandbox_ticket;
  }
  return registers.has_value();
}

// Only for the second call in a row, so that a thread that goes from one sandbox to another does not pay for lanes.
void offer_lane(JNIEnv* env, Visit& visit, Cell& cell) {
  Lane& lane = this_threads_calls->lane;
  if (!visit.is_outermost() || !visit.is_repeat() || is_exiting()) {
    return;
  }
  // Whatever changes after this is read also changes the sandbox's ticket.
  const std::uint64_t ticket = cell.sandbox().lane_ticket();
  if (cell.is_closed() || cell.activity != Cell::Activity::kActive || !cell.entries().is_empty()) {
    return;
  }
  Host* host = cell.realm().open_lane(env, lane.call);
  const std::optional<std::uintptr_t> floor =
      host != nullptr ? capability::open_lane(cell.instance(), *host) : std::nullopt;
  if (floor) {
    lane.lead_to(cell);
    lane.env = env;
    lane.stack_floor = *floor;
    lane.count = &visit.counter();
    lane.ticket = ticket;
  }
}

}  // namespace cheri_jni::agent

// For a call that needs more than native_entry.S does by itself. A failure becomes a pending exception.
extern "C" cheri_jni::abi::Result cheri_jni_finish_lane_call(cheri_jni::agent::ThreadCalls& thread,
                                                             cheri_jni::abi::Result returned) noexcept {
  using namespace cheri_jni::agent;
  Lane& lane = thread.lane;
  JNIEnv* env = lane.env;
  Sandbox& sandbox = lane.cell->sandbox();
  cheri_jni::abi::Result result{};
  try {
    Visit visit(thread);
    result = in_seat(env, visit, sandbox.global_seat(), [&](Cell& cell) {
      bool stays_open = false;
      const cheri_jni::abi::Result finished =
          cell.realm().finish_lane_call(returned, cheri_jni::capability::leave_lane, stays_open);
      if (!stays_open) {
        lane.ticket = 0;
      }
      return finished;
    });
  } catch (...) {
    lane.ticket = 0;
    throw_to_java(env, sandbox.name(), current_fault());
  }
  flush_events(env);
  return result;
}

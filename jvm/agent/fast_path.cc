#include "jvm/agent/fast_path.h"

#include <cstddef>
#include <utility>

#include "jvm/agent/exceptions.h"
#include "jvm/agent/fast_path_layout.h"
#include "jvm/agent/scopes.h"
#include "libcheri-jni/capability/fast_path.h"

namespace cheri_jni::agent {
namespace {

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winvalid-offsetof"  // ThreadCalls has a unique_ptr, but nothing virtual.
static_assert(offsetof(Route, ticket) == CHERI_JNI_ROUTE_TICKET);
static_assert(offsetof(Route, function) == CHERI_JNI_ROUTE_FUNCTION);
static_assert(offsetof(Route, method) == CHERI_JNI_ROUTE_METHOD);
static_assert(offsetof(Route, references) == CHERI_JNI_ROUTE_REFERENCES);
static_assert(offsetof(ThreadCalls, fast_path.ticket) == CHERI_JNI_FAST_PATH_TICKET);
static_assert(offsetof(ThreadCalls, fast_path.cell) == CHERI_JNI_FAST_PATH_CELL);
static_assert(offsetof(ThreadCalls, fast_path.env) == CHERI_JNI_FAST_PATH_ENV);
static_assert(offsetof(ThreadCalls, fast_path.stack_floor) == CHERI_JNI_FAST_PATH_STACK_FLOOR);
static_assert(offsetof(ThreadCalls, fast_path.count) == CHERI_JNI_FAST_PATH_COUNT);
static_assert(offsetof(ThreadCalls, fast_path.call.turned) == CHERI_JNI_FAST_PATH_TURNED);
static_assert(offsetof(ThreadCalls, fast_path.call.stride) == CHERI_JNI_FAST_PATH_STRIDE);
static_assert(offsetof(ThreadCalls, fast_path.call.calls_left) == CHERI_JNI_FAST_PATH_CALLS_LEFT);
static_assert(offsetof(ThreadCalls, fast_path.call.environment) == CHERI_JNI_FAST_PATH_ENVIRONMENT);
static_assert(offsetof(ThreadCalls, fast_path.call.method) == CHERI_JNI_FAST_PATH_METHOD);
static_assert(offsetof(ThreadCalls, fast_path.call.references) == CHERI_JNI_FAST_PATH_REFERENCES);
static_assert(offsetof(ThreadCalls, fast_path.record.entered) == CHERI_JNI_FAST_PATH_ENTERED);
static_assert(offsetof(ThreadCalls, fast_path.record.serial) == CHERI_JNI_FAST_PATH_SERIAL);
#pragma clang diagnostic pop

// A fast path points into what the boundary and the runtime keep for its thread, which may yet call Java while it
// exits. This is made after theirs, and so is destroyed first.
bool is_exiting() {
  static constinit thread_local bool has_begun = false;
  struct Watch {
    ~Watch() {
      has_begun = true;
      if (this_threads_calls != nullptr) {
        this_threads_calls->fast_path.ticket = 0;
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
    function = capability::fast_path_address_of(entry);
    method = &declaration;
    references = *registers;
    ticket = &sandbox_ticket;
  }
  return registers.has_value();
}

// Only for the second call in a row, so that a thread that goes from one sandbox to another does not pay for fast
// paths.
void offer_fast_path(JNIEnv* env, Visit& visit, Cell& cell) {
  FastPath& fast_path = this_threads_calls->fast_path;
  if (!visit.is_outermost() || !visit.is_repeat() || is_exiting()) {
    return;
  }
  // Whatever changes after this is read also changes the sandbox's ticket.
  const std::uint64_t ticket = cell.sandbox().fast_path_ticket();
  if (cell.is_closed() || cell.activity != Cell::Activity::kActive || !cell.entries().is_empty()) {
    return;
  }
  Host* host = cell.context().open_fast_path(env, fast_path.call);
  const std::optional<std::uintptr_t> floor =
      host != nullptr ? capability::open_fast_path(cell.instance(), *host) : std::nullopt;
  if (floor) {
    fast_path.lead_to(cell);
    fast_path.env = env;
    fast_path.stack_floor = *floor;
    fast_path.count = &visit.counter();
    fast_path.ticket = ticket;
  }
}

}  // namespace cheri_jni::agent

// For a call that needs more than native_entry.S does by itself. A failure becomes a pending exception.
extern "C" cheri_jni::abi::Result cheri_jni_finish_fast_call(cheri_jni::agent::ThreadCalls& thread,
                                                             cheri_jni::abi::Result returned) noexcept {
  using namespace cheri_jni::agent;
  FastPath& fast_path = thread.fast_path;
  JNIEnv* env = fast_path.env;
  Sandbox& sandbox = fast_path.cell->sandbox();
  cheri_jni::abi::Result result{};
  try {
    Visit visit(thread);
    result = in_seat(env, visit, sandbox.global_seat(), [&](Cell& cell) {
      bool stays_open = false;
      const cheri_jni::abi::Result finished =
          cell.context().finish_fast_call(returned, cheri_jni::capability::leave_fast_path, stays_open);
      if (!stays_open) {
        fast_path.ticket = 0;
      }
      return finished;
    });
  } catch (...) {
    fast_path.ticket = 0;
    throw_to_java(env, sandbox.name(), current_fault());
  }
  flush_events(env);
  return result;
}

#include "jvm/agent/sandbox.h"

#include <utility>

#include "jvm/agent/agent.h"
#include "jvm/agent/binding.h"
#include "jvm/agent/gatekeeper.h"
#include "jvm/agent/graveyard.h"
#include "jvm/agent/java_support.h"
#include "jvm/agent/normal_end.h"
#include "jvm/agent/reclaim.h"
#include "jvm/agent/scanner.h"
#include "jvm/agent/watchdog.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

// Enough for the calls that run at once on a large machine. A burst beyond that leaves nothing behind.
constexpr std::size_t kMostUnusedCells = 64;

}  // namespace

Sandbox::Sandbox(std::string name, Origin origin, std::size_t index)
    : name_(std::move(name)),
      origin_(origin),
      index_(index),
      authority_(the_agent.configuration->authority(name_)),
      fault_log_(name_),
      global_seat_(*this, &initializers_) {
  close_fast_paths();
}

void Sandbox::close_fast_paths() {
  static std::atomic<std::uint64_t> last_ticket = 0;
  fast_path_ticket_ = ++last_ticket;
}

void Sandbox::load(JNIEnv* env, const std::function<std::unique_ptr<SandboxClass>()>& open) {
  if (is_loaded()) {
    return;
  }
  boundary::prepare(env);
  start_scanner();
  enforce_timeout(authority_.policy().limits.timeout);
  // With no lock held, as `open` may run Java code. If threads race, all but one copy are dropped unused.
  const auto code = std::make_shared<Code>();
  reclaim_before_loading(env);
  code->sandbox_class = despite_shortage(env, open);
  code->library = boundary::Library::create(*code->sandbox_class, authority_, *this);
  const LocalFrame frame(env);
  jclass loaded_by = origin_ == Origin::kLibrary ? class_loading_a_library(env) : nullptr;
  const std::lock_guard lock(code_mutex_);
  if (code_ == nullptr) {
    code_ = code;
    loaded_by_ = env->NewWeakGlobalRef(loaded_by);
  }
}

void Sandbox::unload(JNIEnv* env) {
  {
    const std::lock_guard lock(code_mutex_);
    if (std::exchange(code_, nullptr) == nullptr) {
      return;
    }
    env->DeleteWeakGlobalRef(std::exchange(loaded_by_, nullptr));
  }
  if (const std::shared_ptr<Cell> cell = global_seat_.occupant()) {
    announce_unloading(env, *cell);
  }
  if (const std::shared_ptr<Cell> cell = global_seat_.vacate()) {
    cell->allow_for_threads();
    finish_if_idle(env, *cell);
  }
  initializers_.clear();
  reap(env);
}

bool Sandbox::has_lost_its_loader(JNIEnv* env) {
  const std::lock_guard lock(code_mutex_);
  return loaded_by_ != nullptr && env->IsSameObject(loaded_by_, nullptr);
}

bool Sandbox::is_loaded() {
  const std::lock_guard lock(code_mutex_);
  return code_ != nullptr;
}

std::shared_ptr<Code> Sandbox::code() {
  const std::lock_guard lock(code_mutex_);
  if (code_ == nullptr) {
    throw SetupError("its library is not loaded");
  }
  return code_;
}

std::shared_ptr<Cell> Sandbox::create_cell(Cell* predecessor) {
  auto cell = std::make_shared<Cell>(*this, code(), predecessor);
  const std::lock_guard lock(cells_mutex_);
  cells_[&cell->context()] = cell;
  return cell;
}

std::vector<std::shared_ptr<Cell>> Sandbox::cells() {
  std::vector<std::shared_ptr<Cell>> alive;
  const std::lock_guard lock(cells_mutex_);
  for (const auto& [context, known] : cells_) {
    if (std::shared_ptr<Cell> cell = known.lock()) {
      alive.push_back(std::move(cell));
    }
  }
  return alive;
}

void Sandbox::forget(const boundary::JniContext& context) {
  const std::lock_guard lock(cells_mutex_);
  cells_.erase(&context);
}

std::shared_ptr<Cell> Sandbox::cell_of(const boundary::JniContext& context) {
  const std::lock_guard lock(cells_mutex_);
  return std::shared_ptr<Cell>(cells_.at(&context));
}

std::shared_ptr<Cell> Sandbox::take_unused_cell() {
  {
    const std::lock_guard lock(cells_mutex_);
    if (!unused_cells_.empty()) {
      std::shared_ptr<Cell> cell = std::move(unused_cells_.back());
      unused_cells_.pop_back();
      return cell;
    }
  }
  return create_cell(nullptr);
}

void Sandbox::give_back(JNIEnv* env, std::shared_ptr<Cell> cell) {
  if (cell->recycle(env)) {
    const std::lock_guard lock(cells_mutex_);
    if (unused_cells_.size() < kMostUnusedCells) {
      unused_cells_.push_back(std::move(cell));
      return;
    }
  }
  bury(std::move(cell));
  reap(env);
}

void Sandbox::admit_instance(JNIEnv* env) {
  const std::uint64_t limit = authority_.policy().limits.instances;
  const auto admit = [&] {
    std::uint64_t count = instances_;
    while (count < limit && !instances_.compare_exchange_weak(count, count + 1)) {
    }
    return count < limit;
  };
  if (!admit() && !reclaim_until(env, admit)) {
    throw Fault(
        Reason::kLimitExceeded,
        text("already has ", limit, " instances, which is its limit. Sandboxes.close frees an object's early."));
  }
}

void Sandbox::count_loss(bool to_fault) {
  faults_ += to_fault ? 1 : 0;
  ++resets_;
  post_event({Event::Type::kReset, name_, "", {to_fault ? 1 : 0}});
}

void Sandbox::count_scan(const boundary::Leaks& leaks, std::chrono::nanoseconds duration) {
  post_event({Event::Type::kScan,
              name_,
              "",
              {duration.count(), static_cast<jlong>(leaks.buffers), static_cast<jlong>(leaks.references)}});
  ++scans_;
  leaked_buffers_ += leaks.buffers;
  if (leaks.references != 0 && leaked_references_.fetch_add(leaks.references) == 0) {
    log_line(
        text("sandbox \"", name_, "\" no longer mentions ", leaks.references, " of its global references. ",
             authority_.policy().sweep_references
                 ? "They were deleted."
                 : "Unless Java keeps them in a long, they have leaked; sweep_references in a policy deletes them.",
             " Later leaks are only counted, in Sandboxes.statistics."));
  }
}

void Sandbox::reset(JNIEnv* env) {
  if (const std::shared_ptr<Cell> cell = global_seat_.occupant()) {
    cell->reset();
    global_seat_.renew();
    finish_if_idle(env, *cell);
  }
  global_seat_.forget_fault();
  reap(env);
}

void Sandbox::revoke() {
  for (const std::shared_ptr<Cell>& cell : global_seat_.occupants()) {
    cell->revoke();
  }
}

void Sandbox::terminate(JNIEnv* env) {
  const Fault cause(Reason::kTerminated, "was terminated from Java");
  for (const std::shared_ptr<Cell>& cell : global_seat_.occupants()) {
    cell->terminate(cause);
  }
  heavy_fence();  // Makes visible every call that has entered another cell.
  for (const CallInProgress& call : calls_in_progress()) {
    if (&call.cell->sandbox() == this) {
      call.cell->interrupt(call, cause);
    }
  }
  global_seat_.renew();
  global_seat_.forget_fault();
  reap(env);
}

void Sandbox::add_to(Statistics& statistics) {
  const auto add = [&](Figure figure, std::uint64_t amount) { statistics[figure] += static_cast<jlong>(amount); };
  add(kCalls, calls_made(index_));
  add(kFaults, faults_);
  add(kResets, resets_);
  add(kInstances, instances_);
  add(kScans, scans_);
  add(kLeakedBuffers, leaked_buffers_);
  add(kLeakedReferences, leaked_references_);

  for (const std::shared_ptr<Cell>& cell : cells()) {
    const Cell::Measures measures = cell->measure();
    add(kMemory, measures.usage.memory);
    add(kReferences, measures.holdings.references);
    add(kBuffers, measures.holdings.buffers);
  }
}

void Sandbox::register_native(JNIEnv* env, boundary::JniContext& context, jmethodID method,
                              std::optional<EntryPoint> function) {
  Binding* binding = Binding::find(method);
  if (binding == nullptr && origin_ == Origin::kAnnotation) {
    return;  // A table may list methods that have no annotation. They are not ours to bind.
  }
  if (binding == nullptr || (!binding->is_annotated() && !binding->sandbox().is_loaded())) {
    binding = &Binding::create(env, method, *this, Scope::kGlobal, "");
  }
  if (&binding->sandbox() != this) {
    throw Fault(Reason::kAccessDenied,
                text("RegisterNatives: ", binding->name(), " belongs to sandbox \"", binding->sandbox().name(), '"'));
  }
  // Only in this instance: otherwise it could choose what another one runs.
  cell_of(context)->entries().set(binding->index(), function);
  close_fast_paths();
  binding->install(env);
}

void Sandbox::unregister_natives(JNIEnv* /*env*/, boundary::JniContext& context, jclass declaring) {
  const std::shared_ptr<Cell> cell = cell_of(context);
  for (jmethodID method : methods_of(declaring)) {
    if (const Binding* binding = Binding::find(method); binding != nullptr && &binding->sandbox() == this) {
      cell->entries().set(binding->index(), std::nullopt);
    }
  }
}

bool Sandbox::wants_requests(JNIEnv* /*env*/) { return gatekeeper_is_needed(); }

bool Sandbox::permits(JNIEnv* env, const Request& request) {
  return authority_.observe(request, gatekeeper_permits(env, name_, request));
}

}  // namespace cheri_jni::agent

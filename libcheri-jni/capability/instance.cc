#include "libcheri-jni/capability/instance.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "libcheri-jni/capability/heap/mentions.h"
#include "libcheri-jni/capability/threads/signals.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/environment.h"

namespace cheri_jni::capability {
namespace {

std::atomic<std::uint64_t> last_instance_identity;

// While this lives, no thread runs the instance's code, and none finishes a call in it. Threads in the host go on, and
// need not answer: their registers were saved at the gate.
class Pause {
 public:
  explicit Pause(StopFlags& instance) : instance_(instance) {
    stop_threads(instance, kScanning);
    Thread::for_each([&](const Thread& thread) { wait_until([&] { return !thread.is_running(instance); }); });
  }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause() { end_scanning(instance_); }

 private:
  StopFlags& instance_;
};

// A call that we can find here cannot be destroyed, nor its thread exit, before the pause ends: see Activation::settle.
void add_calls(Context& context, Mentions& mentions) {
  const auto stack_end = reinterpret_cast<std::uintptr_t>(context.stack().data() + context.stack().size());
  std::uintptr_t stack_top = stack_end;
  for (const CallState* call = context.innermost_call; call != nullptr; call = call->outer_in_context) {
    if (const std::uintptr_t exit_stack = call->exit_stack; exit_stack != 0) {
      mentions.add_range(exit_stack, call->entry_stack);
    }
    if (const std::uintptr_t top = call->data_stack_top; top != 0) {
      stack_top = std::min(stack_top, top);
    }
    mentions.add(call->in_flight);
  }
  mentions.add_range(std::max(stack_top, stack_end - context.stack().size()), stack_end);
  for (const Word root : context.narrowed_roots()) {
    mentions.add(root);
  }
}

}  // namespace

ClassSettings::ClassSettings(const Policy& policy, bool is_library) : locales(policy, is_library) {
  for (const auto& [name, value] : system_calls::environment_of(policy)) {
    environment += text(name, '=', value, '\0');
  }
}

CapabilityInstance::CapabilityInstance(const Image& image, Authority& authority, ClassSettings& settings, Owner& owner,
                                       CapabilityInstance* predecessor)
    : identity_(++last_instance_identity),
      image_(image),
      authority_(authority),
      stack_size_(authority.policy().limits.stack),
      pointers_(image.file().pointers),
      heap_(stop_flags_, pointers_,
            pointers_.first_global_slot + static_cast<std::uint32_t>(image.file().globals.size()),
            authority.policy().limits.memory),
      globals_(image, heap_.slots().data()),
      settings_(settings),
      owner_(owner) {
  table_ = heap_.slots();
  heap_.charge_globals(globals_.data().size());
  if (predecessor != nullptr && &predecessor->image_ == &image) {
    heap_.inherit(predecessor->heap_, !predecessor->has_ended());
  }
}

void CapabilityInstance::start(Host& host) {
  for (const EntryPoint constructor : image_.constructors()) {
    call(constructor, {}, host);  // One that declares argc, argv and envp gets zeros.
  }
}

// A stream has a buffer only after a system call, which creates the broker.
bool CapabilityInstance::needs_finish() const {
  return at_finish_.load(std::memory_order_relaxed) != 0 ||
         (published_broker_.load(std::memory_order_relaxed) != nullptr && image_.early_library().streams);
}

void CapabilityInstance::finish(Host& host) {
  thread_ends_.close();
  if (const Word function = at_finish_.exchange(0)) {
    call({function}, {}, host);
  } else if (const auto& streams = image_.early_library().streams; streams && needs_finish()) {
    abi::Arguments arguments{};
    arguments.integers[0] = streams->state;
    call(streams->close_all, arguments, host);
  }
}

std::optional<EntryPoint> CapabilityInstance::find_function(std::string_view name, std::string_view signature) {
  return image_.find_function(name, signature);
}

EntryPoint CapabilityInstance::check_function(GuestPointer function, std::string_view signature) {
  return image_.check_function(function, signature);
}

Address CapabilityInstance::classify(Word value) const {
  const Capability object = capability_of(value);
  if (object.length != 0 && value - object.start <= object.length) {
    return Address::kOwn;
  }
  return heap_.is_lost(value) ? Address::kStale : Address::kNone;
}

std::optional<Word> CapabilityInstance::find_data(std::string_view name) { return image_.find_data(name); }

void CapabilityInstance::terminate(const Fault& cause) {
  const std::scoped_lock lock(mutex_);
  if (cause_) {
    return;
  }
  cause_.emplace(cause);
  stop_threads(stop_flags_, kEnded);
  waits_.cancel();
  if (broker_) {
    broker_->cancel();
  }
}

void CapabilityInstance::end_after(const std::exception& fault) {
  terminate(Fault(Reason::kTerminated, text("ended because another call faulted: ", fault.what())));
}

[[gnu::noinline]] void CapabilityInstance::throw_cause() {
  const std::scoped_lock lock(mutex_);
  throw cause_.value_or(Fault(Reason::kTerminated, "ended"));
}

Broker& CapabilityInstance::broker() {
  if (Broker* broker = published_broker_.load(std::memory_order_acquire)) {
    return *broker;
  }
  const std::scoped_lock lock(mutex_);
  if (!broker_) {
    broker_ = Broker::create(authority_);
    if (cause_) {
      broker_->cancel();
    }
    published_broker_.store(broker_.get(), std::memory_order_release);
  }
  return *broker_;
}

bool CapabilityInstance::recycle() {
  if (!thread_ends_.try_clear()) {
    return false;
  }
  const std::scoped_lock scans_excluded(scan_mutex_);
  // A table never shrinks, so a large one is not worth keeping.
  if (has_ended() || heap_.end_index() > abi::kFewestSlots || !globals_.reset()) {
    return false;
  }
  heap_.recycle();
  thread_locals_.clear();
  at_finish_.store(0, std::memory_order_relaxed);
  if (published_broker_.load(std::memory_order_relaxed) != nullptr) {
    const std::scoped_lock lock(mutex_);
    published_broker_ = nullptr;
    broker_.reset();
  }
  return true;
}

void CapabilityInstance::end_loan(Word pointer) {
  if (!is_thread_pointer(pointer)) {
    heap_.end_loan(pointer);
  } else if (Thread* thread = Thread::current_if_any()) {
    thread->loan_slots.give_back(pointers_, pointer);
  } else {
    LoanSlots::abandon(pointers_, pointer);
  }
}

// Cheapest first: the caches, then a scan, then a little patience with threads that may hold freed memory's bounds.
bool CapabilityInstance::make_room(unsigned failures) {
  constexpr unsigned kMostFailures = 3;
  constexpr unsigned kMostMilliseconds = 500;
  if (failures == 1) {
    scan({}, true);
  }
  for (unsigned waited = 0; !heap_.trim() && failures == 1 && waited < kMostMilliseconds && !has_ended(); ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return failures < kMostFailures;
}

std::vector<bool> CapabilityInstance::scan(std::span<const Word> candidates, bool is_desperate) {
  Mentions mentions(candidates, pointers_, heap_.end_index());
  heap_.reclaim();
  {
    const std::scoped_lock lock(scan_mutex_);
    const Pause pause(stop_flags_);
    Thread::for_each_context(stop_flags_, [&](Context& context) { add_calls(context, mentions); });
    mentions.add_memory(globals_.data());
    heap_.scan(mentions, is_desperate);
  }
  return mentions.found();
}

}  // namespace cheri_jni::capability

#include "jvm/agent/restart/restarts.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "jvm/agent/instance/call_records.h"
#include "jvm/agent/reporting/listeners.h"
#include "jvm/agent/restart/kept_object.h"
#include "jvm/agent/restart/loaded_classes.h"
#include "jvm/agent/restart/loose_numbers.h"
#include "jvm/boundary/call_watcher.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::agent {

// What an instance has because it is not its sandbox's first.
struct Successor {
  // Set before `is_set_up`. After a reset there are no loose numbers.
  std::unique_ptr<StaleNumbers> numbers;
  std::unique_ptr<LooseNumbers> loose_numbers;
  std::atomic<bool> is_set_up = false;
  std::atomic<bool> has_worked = false;
};

constinit thread_local int calls_to_look_at = 0;

namespace {

constexpr int kCallsAfterClass = 8;

// The class whose static initialiser is making this call, or null. A call from within another of the same sandbox's, or
// from within JNI_OnLoad, is repeated with that one, or not at all.
jclass initializing_class(const std::function<bool(jmethodID)>& is_own_native) {
  constexpr int kDeepest = 1024;
  bool is_nested = false;
  const std::vector<jmethodID> callers = jdk::callers(kDeepest);
  for (jmethodID caller : callers | std::views::drop(1)) {
    const std::string name = jdk::name_of(caller).name;
    if (name == "<clinit>") {
      calls_to_look_at = kCallsAfterClass;
      return is_nested ? nullptr : jdk::declaring_class(caller);
    }
    is_nested = is_nested || is_own_native(caller) || (name == "load" && jdk::is_native(caller));
  }
  calls_to_look_at = std::max(0, calls_to_look_at - 1);
  return nullptr;
}

// A daemon thread that serves a reference queue, be it the JDK's or a library's. A pool's workers are daemons too.
bool is_cleaning_thread(JNIEnv* env) {
  constexpr int kDeepest = 64;
  const LocalFrame frame(env);
  jvmtiThreadInfo thread{};
  check_jvmti(jvm.jvmti->GetThreadInfo(nullptr, &thread));
  take_jvmti_string(thread.name);
  const auto uses_queue = [](jmethodID caller) {
    jclass type = jdk::declaring_class(caller);
    return jdk::class_name(type) != "java/lang/Thread" &&  // JDK 17's has a queue for a cache.
           std::ranges::count(ConstantPool(type).texts(), "java/lang/ref/ReferenceQueue") != 0;
  };
  return thread.is_daemon && std::ranges::any_of(jdk::callers(kDeepest) | std::views::reverse, uses_queue);
}

std::uint64_t bit_of(const BoundMethod& method, const Parameter& parameter) {
  return std::uint64_t{1} << (&parameter - method.declaration().parameters.data()) % 64;
}

// C gets a copy of a short long[] that has pointers to be mapped. What it changes in that is copied back.
class MappedList {
 public:
  MappedList(JNIEnv* env, const PointerMap& pointers, jobject array)
      : env_(env), array_(static_cast<jlongArray>(array)), mapped_(elements_of_short_list(env, array)) {
    const std::vector<jlong> old = mapped_;
    std::ranges::transform(old, mapped_.begin(), [&](Word value) { return pointers.find(value).value_or(value); });
    if (mapped_ != old) {
      copy_ = env->NewLongArray(static_cast<jsize>(old.size()));
      check_exception(env);
      env->SetLongArrayRegion(copy_, 0, static_cast<jsize>(old.size()), mapped_.data());
    }
  }

  [[nodiscard]] jobject get() const { return copy_ != nullptr ? copy_ : array_; }

  void copy_back() const {
    const ExceptionSetAside set_aside(env_);
    const std::vector<jlong> now = elements_of_short_list(env_, copy_);
    for (std::size_t index = 0; index < now.size(); ++index) {
      if (now[index] != mapped_[index]) {
        env_->SetLongArrayRegion(array_, static_cast<jsize>(index), 1, &now[index]);
      }
    }
  }

 private:
  JNIEnv* env_;
  jlongArray array_;
  jlongArray copy_ = nullptr;
  std::vector<jlong> mapped_;
};

}  // namespace

void note_class_prepared() {
  ++classes_prepared;
  calls_to_look_at = kCallsAfterClass;
  if (this_threads_calls != nullptr) {
    this_threads_calls->fast_path.version = 0;
  }
}

// Maps what C reads back from Java, and learns where that keeps pointers.
class Restarts::Watcher final : public boundary::CallWatcher {
 public:
  Watcher(JNIEnv* env, Restarts& restarts, SandboxInstance& instance, BoundMethod& method)
      : CallWatcher(instance.context()), env_(env), restarts_(restarts), instance_(instance), method_(method) {}

  // For a method's first calls.
  void watch_arguments(CallArguments& arguments) {
    is_watched_ = true;
    const auto& parameters = method_.declaration().parameters;
    for (const Parameter& parameter : parameters) {
      const jlong value = arguments.integer(parameter).value_or(0);
      if (value > UINT32_MAX && !may_be_pointer(instance_, value)) {
        method_.habits.takes_large_numbers |= bit_of(method_, parameter);
      } else if (instance_.engine().classify(value) == Address::kOwn) {
        note_pointer(value);
      } else if (&parameter == parameters.data() && is_descriptor(value)) {
        objects.push_back(value);
      }
    }
  }

  void give(jlong value) override {
    if (is_watched_ && instance_.engine().classify(value) == Address::kOwn) {
      restarts_.has_given_pointers_ = true;
    }
    if (CallWatcher* trace = outer()) {
      trace->give(value);
    }
  }

  void touch(jfieldID field, bool is_write) override {
    if (!method_.habits.are_known.load(std::memory_order_relaxed)) {
      (is_write ? method_.habits.fields_written : method_.habits.fields_read) |= Habits::bit_of(field);
    }
  }

  jlong take(jlong value, jobject holder, jfieldID field) override {
    const Word current = instance_.pointers->find(value).value_or(value);
    const Address kind = holder != nullptr ? instance_.engine().classify(current) : Address::kNone;
    if (kind == Address::kStale ||
        (kind == Address::kOwn && (!method_.habits.reads_pointers || !method_.habits.are_known))) {
      method_.habits.reads_pointers = true;
      restarts_.pointer_fields_.add(env_, holder, field);
    }
    if (is_watched_ && kind == Address::kOwn) {
      note_pointer(current);
    }
    return static_cast<jlong>(current);
  }

  std::vector<Word> objects;  // As in CalledMethods::Result.

 private:
  void note_pointer(Word pointer) {
    constexpr std::size_t kMostObjects = 8;
    restarts_.has_given_pointers_ = true;
    if (objects.size() < kMostObjects) {
      objects.push_back(pointer);
    }
  }

  bool is_watched_ = false;
  JNIEnv* env_;
  Restarts& restarts_;
  SandboxInstance& instance_;
  BoundMethod& method_;
};

void Restarts::admit(const BoundMethod& method) const {
  if (const auto pause = back_off_.pause_for(method.id())) {
    fail(Reason::kUnavailable, "keeps failing with no call returning in between, so ", method.full_name(),
         " will not restart it for another ", pause->count(),
         " ms. Sandboxes.resetGlobalSandbox ends the wait. It last failed with: ", sandbox_.fault_log.last_ending());
  }
}

void Restarts::start(JNIEnv* env, CurrentCall& call, SandboxInstance& instance, jmethodID method,
                     const std::function<void()>& start) {
  instance.pointers = std::make_shared<PointerMap>();
  caches.hand_over_to(env, instance);
  called_.note_new_instance();
  if (!has_started_.exchange(true)) {
    set_up.replay(env, call, instance, start);
    return;
  }
  if (back_off_.note_start(method)) {
    const std::string message =
        text("has failed ", BackOff::kFreeStarts, " times with no call returning in between, so it is backing off");
    log_line(text("sandbox \"", sandbox_.name, "\" ", message,
                  ". The methods that fail now restart it less and less often, down to once in ",
                  BackOff::kLongestPause.count() / 1000, " s."));
    tell_listeners(Notice::kBackOff, sandbox_.name, message);
  }
  instance.successor = std::make_shared<Successor>();
  sandbox_.set_pointers(instance.pointers);
  const SetUpLog::Outcome outcome = set_up.replay(env, call, instance, start);
  const auto is_stale = [&](const NumberField& field, jlong value) {
    const auto gave_it = [&](const void* source) { return outcome.reproduced.contains({source, value}); };
    return !(field.letter == 'J' && (may_be_pointer(instance, value) || instance.pointers->find(value))) &&
           !(field.producers.empty() ? gave_it(field.id) : std::ranges::any_of(field.producers, gave_it));
  };
  // Frames first, as a number may be on its way from one to a field.
  if (is_forgiven_) {
    called_.forget_results();
  } else {
    instance.successor->loose_numbers = std::make_unique<LooseNumbers>(env, instance, called_, outcome.reproduced);
  }
  instance.successor->numbers = std::make_unique<StaleNumbers>(env, called_.number_fields(env), is_stale, is_forgiven_);
  withholds_numbers_ = instance.successor->numbers->withholds_any();
  is_forgiven_ = false;
  instance.successor->is_set_up = true;
  sandbox_.statistics.count_restart();
  tell_listeners(Notice::kRestart, sandbox_.name, outcome.shortfall);
}

// A pointer or a descriptor tells what the method gives. A number does not tell whether it counts, so a few are seen.
void Restarts::learn_from_result(SandboxInstance& instance, BoundMethod& method, std::optional<jlong> number,
                                 std::span<const std::optional<jlong>> arguments, std::vector<Word> objects) {
  Habits& habits = method.habits;
  const bool is_pointer = number && may_be_pointer(instance, *number);
  const bool gives_numbers = number && !is_pointer && (!is_descriptor(*number) || called_.has_results(method.id()));
  const bool is_last = !gives_numbers || habits.calls_watched >= kMostWatchedCalls;
  std::optional<CalledMethods::Result> seen;
  if (gives_numbers) {
    seen = {*number, std::move(objects)};
  }
  called_.note_result(method, arguments, std::move(seen), gives_numbers, is_last);
  if (is_pointer) {
    has_given_pointers_ = true;
  }
  if (is_last) {
    habits.calls_watched = kMostWatchedCalls;
    habits.are_known = !method.role().is_initializer && !method.role().is_finalizer;
  }
}

abi::Result Restarts::call_and_learn(JNIEnv* env, SandboxInstance& instance, BoundMethod& method,
                                     CallArguments& arguments) {
  Habits& habits = method.habits;
  const bool is_watched = habits.calls_watched < kMostWatchedCalls && !habits.are_known;
  Watcher watcher(env, *this, instance, method);
  if (is_watched) {
    ++habits.calls_watched;
    called_.note_call(env, method);
    caches.note_call(env, method);
    watcher.watch_arguments(arguments);
  }
  const Role& role = method.role();
  LocalReference anchor;
  if (role.is_initializer && method.may_be_recorded()) {
    anchor = anchor_for(env, method, arguments);
  } else if ((is_watched || calls_to_look_at != 0) && method.may_be_recorded() && !role.is_finalizer) {
    anchor = {env, initializing_class([&](jmethodID caller) { return called_.contains(caller); })};
  } else if (calls_to_look_at != 0) {
    --calls_to_look_at;
  }
  // What a repeated call has Java do is repeated with it.
  const bool is_recorded =
      anchor && !(role.is_initializer && instance.successor != nullptr && !instance.successor->is_set_up);
  abi::Result result{};
  try {
    result = is_recorded ? set_up.record_call(env, instance, method, arguments, anchor.as_class())
                         : method.call(instance, arguments.for_call(env));
  } catch (...) {
    habits.calls_watched -= is_watched ? 1 : 0;  // It has shown nothing.
    throw;
  }
  if (const auto& parameters = method.declaration().parameters;
      role.is_finalizer && !parameters.empty() && parameters[0].type == boundary::Type::kLong) {
    set_up.undo(instance, arguments[parameters[0]]);
  }
  if (is_watched) {
    const std::optional<jlong> number = env->ExceptionCheck() ? -1 : number_given(env, method, arguments, result);
    learn_from_result(instance, method, number, arguments.integers(method), std::move(watcher.objects));
  }
  return result;
}

abi::Result Restarts::call(JNIEnv* env, SandboxInstance& instance, BoundMethod& method, const abi::Arguments& given,
                           bool is_early) try {
  CallArguments arguments(method, given);
  Successor* successor = instance.successor.get();
  if (successor == nullptr) {
    return call_and_learn(env, instance, method, arguments);
  }
  const bool is_set_up = successor->is_set_up;
  if (owes_fault_ && is_set_up) [[unlikely]] {
    throw_what_is_owed();
  }
  bool is_relative = false;
  Word set_up_pointers = 0;
  std::vector<MappedList> lists;
  for (const Parameter& parameter : method.declaration().parameters) {
    if (is_long_array(parameter) && !instance.pointers->is_empty()) {
      arguments.set_object(parameter, lists.emplace_back(env, *instance.pointers, arguments.object(parameter)).get());
    } else if (parameter.type == boundary::Type::kLong) {
      Word& value = arguments[parameter];
      if (const std::optional<Word> current = instance.pointers->find(value)) {
        value = *current;
        set_up_pointers = std::rotl(set_up_pointers, 1) + value;
      } else if (const Address kind = instance.engine().classify(value);
                 kind == Address::kStale && (method.habits.takes_large_numbers & bit_of(method, parameter)) == 0) {
        return refuse_pointer(env, method, value);
      } else {
        is_relative = is_relative || kind == Address::kOwn;
      }
    }
  }
  if (const Word stale = pointer_fields_.find_stale(env, instance, method, arguments)) {
    return refuse_pointer(env, method, stale);
  }
  StaleNumbers* numbers = is_set_up && successor->numbers->concerns(method) ? successor->numbers.get() : nullptr;
  if (numbers != nullptr) {
    numbers->check_arguments(env, method, arguments, is_early, is_relative);
  }
  const LooseNumbers::Call facts{method, arguments, set_up_pointers, is_relative || method.habits.reads_pointers,
                                 calls_to_look_at != 0 || !method.habits.are_known};
  LooseNumbers* loose = is_set_up ? successor->loose_numbers.get() : nullptr;
  loose = loose != nullptr && loose->concerns(facts) ? loose : nullptr;
  if (const auto refusal = loose != nullptr ? loose->check_arguments(env, facts) : std::nullopt) {
    withholds_numbers_ = withholds_numbers_ || refusal->needs_reset;
    refuse_call(refusal->message);
  }

  const abi::Result result = call_and_learn(env, instance, method, arguments);
  std::ranges::for_each(lists, &MappedList::copy_back);
  if (is_set_up && !successor->has_worked.load(std::memory_order_relaxed) && !successor->has_worked.exchange(true)) {
    back_off_.clear();
  }
  const std::optional<jlong> number = integer_in(method.result_type(), result.integer);
  if (number && numbers != nullptr && !env->ExceptionCheck()) {
    numbers->check_result(env, method, arguments.object(CallArguments::kReceiver), *number, is_relative);
  }
  if (loose != nullptr && !env->ExceptionCheck()) {
    loose->note_result(env, facts, number_given(env, method, arguments, result).value_or(-1));
  }
  return result;
} catch (const JavaThrew&) {
  return {};  // Java is out of memory or of stack, and that error is pending.
}

// A cleaner wants the object gone, and it is. An exception would end many a library's only cleaning thread.
abi::Result Restarts::refuse_pointer(JNIEnv* env, const BoundMethod& method, Word pointer) {
  if (method.result_type() == boundary::Type::kVoid && names_destroyer(method.name().name) && is_cleaning_thread(env)) {
    system_calls::log_once(sandbox_.name,
                           "has passed over a cleaner's call to free an object from before it was restarted.");
    return {};
  }
  refuse_call(text(method.full_name(), " was given ", hexadecimal(pointer),
                   ", a pointer from before the sandbox was restarted (", sandbox_.fault_log.last_ending(), ")"));
}

bool Restarts::allows_fast_path(const SandboxInstance& instance, const BoundMethod& method) const {
  const Successor* successor = instance.successor.get();
  return calls_to_look_at == 0 && method.habits.are_known &&
         (successor == nullptr || (successor->has_worked && instance.pointers->is_empty() && !has_given_pointers_ &&
                                   !owes_fault_ && successor->numbers->is_empty() &&
                                   (successor->loose_numbers == nullptr || !successor->loose_numbers->refuses_any())));
}

void Restarts::owe(const Fault& fault) {
  const std::lock_guard lock(mutex_);
  owed_fault_ = fault;
  owed_fault_->spare_instance();
  owes_fault_ = true;
}

void Restarts::throw_what_is_owed() {
  const std::lock_guard lock(mutex_);
  if (!is_listeners_thread && owes_fault_.exchange(false) && owed_fault_) {
    throw Fault(*owed_fault_);
  }
}

void Restarts::forget_faults() {
  back_off_.clear();
  owes_fault_ = false;
}

void Restarts::forgive() {
  forget_faults();
  is_forgiven_ = has_started_.load();
  withholds_numbers_ = false;
}

State Restarts::state() const {
  return back_off_.is_active() ? State::kBackingOff : withholds_numbers_ ? State::kNeedsReset : State::kNormal;
}

}  // namespace cheri_jni::agent

#include "jvm/agent/restart/set_up_log.h"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "jvm/agent/restart/call_trace.h"
#include "jvm/agent/restart/kept_object.h"
#include "jvm/agent/restart/loaded_classes.h"
#include "jvm/jdk/classes.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

using boundary::Type;

constexpr std::int64_t kMostBytesKept = 16 << 20;
constexpr std::size_t kMostLaterValues = 16;
constexpr std::size_t kMostStepsBetweenSweeps = 512;

// While this thread repeats work: where to say what that was refused.
thread_local std::string* refused_effect;

// All of a call's result that can be compared. A pointer is in its trace.
std::string summary_of(JNIEnv* env, Type type, abi::Result result) {
  auto* object = reinterpret_cast<jobject>(result.integer);
  if (type == Type::kObject) {
    if (object != nullptr && env->IsInstanceOf(object, jdk::classes.string)) {
      return text(std::hash<std::string>()(to_modified_utf8(env, object)));
    }
    return object == nullptr ? "" : "{}";
  }
  const void* bytes = boundary::is_floating(type) ? static_cast<void*>(&result.floating) : &result.integer;
  return {static_cast<const char*>(bytes), type == Type::kLong ? 0U : boundary::facts_of(type).size};
}

// Adds the call's result, last, and what it left in arrays, unless it threw.
abi::Result call_traced(JNIEnv* env, SandboxInstance& instance, BoundMethod& method, CallArguments& arguments,
                        CallTrace& trace) {
  const abi::Result result = method.call(instance, arguments.for_call(env));
  if (env->ExceptionCheck()) {
    return result;
  }
  const auto give_all = [&](jobject array) {
    std::ranges::for_each(elements_of_short_list(env, array), [&](jlong element) { trace.give(element); });
  };
  for (const Parameter& parameter : method.declaration().references) {
    give_all(is_long_array(parameter) ? arguments.object(parameter) : nullptr);
  }
  if (method.name().descriptor.ends_with(")[J")) {
    give_all(reinterpret_cast<jobject>(result.integer));
  } else if (method.result_type() == Type::kLong) {
    trace.give(static_cast<jlong>(result.integer));
  }
  return result;
}

}  // namespace

bool is_repeating_work() { return refused_effect != nullptr; }

bool permit_repetition(const Request& request) {
  const bool has_effect = request.kind == Request::Kind::kWritePath || request.kind == Request::Kind::kConnect ||
                          (request.kind == Request::Kind::kWriteDescriptor && request.target != text(STDOUT_FILENO) &&
                           request.target != text(STDERR_FILENO));
  if (refused_effect != nullptr && has_effect && refused_effect->empty()) {
    *refused_effect = text("it would ", request.kind == Request::Kind::kConnect ? "connect to " : "write to ",
                           printable(request.target), " again");
  }
  return refused_effect == nullptr || !has_effect;
}

// A call, or a library's load. Its pointers are as Java first got them.
struct SetUpLog::Step {
  std::string library;  // Empty for the sandbox's first.
  bool has_run = false;

  BoundMethod* method = nullptr;
  GlobalReference declaring;  // Weak. The method lives at least as long.
  GlobalReference anchor;     // Weak. The class whose set-up it is.
  std::int64_t bytes = 0;     // That it keeps.
  CallArguments arguments;
  std::vector<std::pair<Parameter, KeptObject>> objects;
  std::vector<Word> needs;  // The pointers that it was passed, or read.
  std::string result;
  Word size = 1;  // Of what its result points to, if that is known.

  std::vector<CallTrace::Given> given;
  std::string obstacle;  // Why it cannot be repeated.
  bool is_reported = false;
};

class SetUpLog::Replay {
 public:
  Replay(SetUpLog& log, JNIEnv* env, SandboxInstance& instance) : log_(log), env_(env), instance_(instance) {}

  void run_hook(Step& step, const std::function<void()>& hook) {
    CallTrace trace(env_, instance_);
    hook();
    const std::lock_guard lock(log_.mutex_);
    if (!std::exchange(step.has_run, true)) {
      step.given = std::move(trace.given);
    } else {
      match(step, trace);
    }
  }

  void run_call(CurrentCall& call, Step& step) {
    const LocalFrame frame(env_, static_cast<jint>(step.objects.size()) + 16);
    CallArguments arguments = step.arguments;
    if (env_->NewLocalRef(step.declaring.get()) == nullptr || env_->NewLocalRef(step.anchor.get()) == nullptr) {
      return;
    }
    std::string obstacle = (std::lock_guard(log_.mutex_), step.obstacle);
    if (obstacle.empty() && !std::ranges::all_of(step.needs, [&](Word old) { return is_available(old); })) {
      obstacle = "it uses an object that was not made again";
    }
    if (obstacle.empty() &&
        std::ranges::any_of(step.objects, [&](const auto& kept) { return kept.second.has_changed(env_); })) {
      obstacle = "its direct buffer has changed or is gone";
    }
    if (obstacle.empty() && recall_arguments(step, arguments)) {
      obstacle = repeat(call, step, arguments);
    }
    if (!obstacle.empty()) {
      // What it would have changed is not as Java believes.
      for (const Word old : step.needs) {
        if (const std::optional<Word> current = instance_.pointers->find(old);
            current && !trusted_.contains(*current)) {
          instance_.pointers->remove_all_to(*current);
        }
      }
      note(step, text("was not repeated, as ", obstacle));
    }
  }

  Outcome finish() {
    if (shortfalls_ > 1) {
      outcome_.shortfall += text(". So it is with ", shortfalls_ - 1, " more of its set-up calls");
    }
    if (has_news_) {
      log_line(
          text("sandbox \"", log_.sandbox_.name, "\" restarted without all of its set-up: ", outcome_.shortfall, '.'));
    }
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] bool is_available(Word old) const { return unmoved_.contains(old) || instance_.pointers->find(old); }
  [[nodiscard]] Word current(Word old) const { return instance_.pointers->find(old).value_or(old); }

  // False if a class that it was about has been unloaded.
  bool recall_arguments(const Step& step, CallArguments& arguments) {
    for (const Parameter& parameter : step.method->declaration().parameters) {
      if (parameter.type == Type::kLong) {
        arguments[parameter] = current(arguments[parameter]);
      }
    }
    for (const auto& [parameter, kept] : step.objects) {
      jobject object = kept.recall(env_);
      if (object == nullptr) {
        return false;
      }
      arguments.set_object(parameter, object);
      std::vector<jlong> elements = elements_of_short_list(env_, is_long_array(parameter) ? object : nullptr);
      if (!elements.empty()) {
        std::ranges::transform(elements, elements.begin(), [&](Word old) { return current(old); });
        env_->SetLongArrayRegion(static_cast<jlongArray>(object), 0, static_cast<jsize>(elements.size()),
                                 elements.data());
      }
    }
    return true;
  }

  // Gives the obstacle, if it meets one.
  std::string repeat(CurrentCall& call, Step& step, CallArguments& arguments) {
    BoundMethod& method = *step.method;
    CallTrace trace(env_, instance_);
    std::string obstacle;
    const auto restore = [outer = refused_effect](std::string*) { refused_effect = outer; };
    const std::unique_ptr<std::string, decltype(restore)> guard(&obstacle, restore);
    refused_effect = method.role().is_initializer ? nullptr : &obstacle;
    abi::Result result{};
    try {
      result = call_traced(env_, instance_, method, arguments, trace);
    } catch (const Fault& fault) {
      if (fault.reason() != Reason::kTerminated || call.timed_out()) {
        const std::lock_guard lock(log_.mutex_);
        step.obstacle = obstacle.empty() ? text("it failed: ", printable(fault.what())) : obstacle;
        leave_out_later_calls(step);
        ++log_.calls_that_faulted_;
        env_->ExceptionClear();
      }
      throw;
    }
    if (take_exception(env_) != nullptr && obstacle.empty()) {
      return "it threw an exception";
    }
    const std::string summary = summary_of(env_, method.result_type(), result);
    std::unique_lock lock(log_.mutex_);
    step.obstacle = obstacle;
    const bool is_same = obstacle.empty() && match(step, trace) && summary == step.result;
    lock.unlock();
    if (is_same) {
      note_numbers(method, arguments, result);
    } else if (obstacle.empty()) {
      note(step, "gave another result than the first time");
    }
    return obstacle;
  }

  // They would most likely fail too, at the price of a restart each. With the mutex held.
  void leave_out_later_calls(const Step& failed) {
    bool is_later = false;
    for (const std::shared_ptr<Step>& step : log_.steps_) {
      if (is_later && step->method == failed.method && step->obstacle.empty() &&
          !failed.method->role().is_initializer) {
        step->obstacle = "an earlier call of it failed";
      }
      is_later |= step.get() == &failed;
    }
  }

  // Maps each pointer that the step first gave to the one that it has now given in its place. Says whether all else is
  // the same. With the mutex held.
  bool match(Step& step, const CallTrace& trace) {
    const bool is_aligned = step.given.size() == trace.given.size();
    const bool has_result = step.method != nullptr && step.method->result_type() == Type::kLong;
    bool is_same = is_aligned;
    for (std::size_t back = 1; back <= (is_aligned ? step.given.size() : has_result ? 1 : 0); ++back) {
      CallTrace::Given& first = step.given[step.given.size() - back];
      const CallTrace::Given& now = trace.given[trace.given.size() - back];
      const Word size = back == 1 ? step.size : 1;
      if (first.value == now.value) {
        unmoved_.insert(first.value);
      } else if (first.is_pointer && now.is_pointer) {
        instance_.pointers->add(first.value, size, now.value);
        std::ranges::for_each(first.later_values, [&](Word old) { instance_.pointers->add(old, size, now.value); });
        instance_.first_pointers.add(now.value, size, first.value);
        first.later_values.insert(first.later_values.begin(), now.value);
        first.later_values.resize(std::min(first.later_values.size(), kMostLaterValues));
        if (step.method == nullptr || step.method->role().is_initializer) {
          trusted_.insert(now.value);
        }
      } else {
        is_same = false;
      }
    }
    return is_same;
  }

  void note_numbers(const BoundMethod& method, CallArguments& arguments, abi::Result result) {
    outcome_.reproduced.emplace(method.id(), integer_in(method.result_type(), result.integer).value_or(-1));
    outcome_.reproduced.emplace(method.id(), number_given(env_, method, arguments, result).value_or(-1));
    jobject receiver = arguments.object(CallArguments::kReceiver);
    for (const auto [id, type] : layout_of(env_, receiver).fields) {
      if (is_integer({&type, 1})) {
        outcome_.reproduced.emplace(id, read_integer(env_, receiver, id, type, false));
      }
    }
  }

  void note(Step& step, const std::string& what) {
    const bool is_news = !(std::lock_guard(log_.mutex_), std::exchange(step.is_reported, true));
    if (shortfalls_++ == 0 || (is_news && !has_news_)) {
      outcome_.shortfall = text(step.method->full_name(), ' ', what);
    }
    has_news_ |= is_news;
  }

  SetUpLog& log_;
  JNIEnv* env_;
  SandboxInstance& instance_;
  Outcome outcome_;
  std::set<Word> unmoved_;
  std::set<Word> trusted_;  // The library's own, which the application's work does not change.
  std::size_t shortfalls_ = 0;
  bool has_news_ = false;
};

abi::Result SetUpLog::record_call(JNIEnv* env, SandboxInstance& instance, BoundMethod& method, CallArguments& arguments,
                                  jclass anchor) {
  const auto step = std::make_shared<Step>();
  step->method = &method;
  step->declaring = GlobalReference(env, LocalReference(env, jdk::declaring_class(method.id())).get(), Strength::kWeak);
  step->anchor = GlobalReference(env, anchor, Strength::kWeak);
  step->arguments = arguments;
  if (!method.count_recording()) {
    step->obstacle = "there were too many such calls to keep";
  }
  const auto need = [&](Word value) {
    const Address kind = instance.engine().classify(value);
    if (kind == Address::kOfJava && !method.role().is_initializer) {
      step->obstacle = "it could overwrite Java's memory";
    }
    const Word first = instance.first_pointers.find(value).value_or(value);
    if (kind == Address::kOwn) {
      step->needs.push_back(first);
    }
    return first;
  };

  CallTrace trace(env, instance);
  const std::int64_t allowance = kMostBytesKept - bytes_kept_;
  std::int64_t bytes_left = allowance;
  std::vector<Parameter> parameters = method.declaration().parameters;
  parameters.push_back(CallArguments::kReceiver);
  for (const Parameter& parameter : parameters) {
    if (parameter.type == Type::kLong) {
      step->arguments[parameter] = need(arguments[parameter]);
    } else if (jobject object = parameter.type == Type::kObject ? arguments.object(parameter) : nullptr) {
      step->objects.emplace_back(parameter, KeptObject(env, object, anchor, bytes_left));
      trace.arguments.emplace_back(object, false);
    }
  }
  step->bytes = allowance - bytes_left;
  bytes_kept_ += step->bytes;
  if (const std::size_t position = method.role().size_parameter; position != 0 && position < parameters.size()) {
    step->size = std::max<Word>(1, static_cast<std::uint32_t>(arguments[parameters[position - 1]]));
  }

  const abi::Result result = call_traced(env, instance, method, arguments, trace);
  if (env->ExceptionCheck()) {
    return result;
  }
  step->result = summary_of(env, method.result_type(), result);
  step->given = std::move(trace.given);
  if (const auto size = static_cast<std::int64_t>(step->given.size() * sizeof(CallTrace::Given));
      size > kMostBytesKept - bytes_kept_) {
    step->given = {};
    step->obstacle = "its results were too large to keep";
  } else {
    step->bytes += size;
    bytes_kept_ += size;
  }
  std::ranges::for_each(trace.taken, [&](Word value) {
    // It may read back what it has stored itself.
    if (std::ranges::find(step->given, value, &CallTrace::Given::value) == step->given.end()) {
      need(value);
    }
  });
  for (std::size_t index = 0; index < step->objects.size(); ++index) {
    const auto [object, is_held] = trace.arguments[index];
    if (const char* obstacle = step->objects[index].second.settle(env, object, anchor, is_held)) {
      step->obstacle = obstacle;
    }
  }
  const std::lock_guard lock(mutex_);
  if (steps_.size() >= next_sweep_) {
    std::erase_if(steps_, [&](const auto& old) {
      const bool is_gone =
          old->method != nullptr && (old->declaring.is_collected(env) || old->anchor.is_collected(env));
      if (is_gone) {
        uncount(*old);
        bytes_kept_ -= old->bytes;
      }
      return is_gone;
    });
    next_sweep_ = std::min(steps_.size(), kMostStepsBetweenSweeps) + steps_.size();
  }
  steps_.push_back(step);
  return result;
}

void SetUpLog::uncount(const Step& step) {
  if (JNIEnv* env = current_environment(); LocalReference(env, env->NewLocalRef(step.declaring.get()))) {
    step.method->uncount_recording();
  }
}

void SetUpLog::undo(SandboxInstance& instance, Word pointer) {
  const Word first = instance.first_pointers.find(pointer).value_or(pointer);
  const auto made_it = [&](const auto& step) {
    return step->method != nullptr && !step->given.empty() && step->given.back().value == first;
  };
  const std::lock_guard lock(mutex_);
  const auto latest = std::find_if(steps_.rbegin(), steps_.rend(), made_it);
  if (latest == steps_.rend()) {
    return;
  }
  const auto forget = [&](const std::shared_ptr<Step>& step) {
    uncount(*step);
    return true;
  };
  forget(*latest);
  steps_.erase(std::next(latest).base());
  if (std::ranges::none_of(steps_, made_it)) {
    std::erase_if(steps_,
                  [&](const auto& step) { return std::ranges::count(step->needs, first) != 0 && forget(step); });
  }
}

// With the mutex held.
std::shared_ptr<SetUpLog::Step> SetUpLog::find_load(const std::string& library) {
  const auto found = std::ranges::find_if(
      steps_, [&](const auto& step) { return step->method == nullptr && step->library == library; });
  return found == steps_.end() ? nullptr : *found;
}

bool SetUpLog::record_load(const std::string& library) {
  const std::lock_guard lock(mutex_);
  const bool is_new = find_load(library) == nullptr;
  if (is_new) {
    (*steps_.insert(library.empty() ? steps_.begin() : steps_.end(), std::make_shared<Step>()))->library = library;
  }
  return is_new;
}

void SetUpLog::forget_load(const std::string& library) {
  const std::lock_guard lock(mutex_);
  std::erase(steps_, find_load(library));
}

jint SetUpLog::load(JNIEnv* env, SandboxInstance& instance, const std::string& library) {
  const std::shared_ptr<Step> step = (std::lock_guard(mutex_), find_load(library));
  jint version = 0;
  Step unrecorded;
  Replay(*this, env, instance).run_hook(step != nullptr ? *step : unrecorded, [&] {
    version = instance.load(env, library);
  });
  return version;
}

SetUpLog::Outcome SetUpLog::replay(JNIEnv* env, CurrentCall& call, SandboxInstance& instance,
                                   const std::function<void()>& start) {
  record_load("");
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Step>> steps = steps_;
  lock.unlock();
  Replay replay(*this, env, instance);
  for (const std::shared_ptr<Step>& step : steps) {
    call.enter(instance);  // The time limit is for each step, as it was the first time.
    if (step->method != nullptr) {
      replay.run_call(call, *step);
    } else if (step->library.empty()) {
      replay.run_hook(*step, start);
    } else {
      const LocalFrame frame(env);
      replay.run_hook(*step, [&] { instance.load(env, step->library); });
    }
  }
  return replay.finish();
}

void SetUpLog::clear() {
  const std::lock_guard lock(mutex_);
  steps_.clear();
}

}  // namespace cheri_jni::agent

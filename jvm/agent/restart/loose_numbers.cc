#include "jvm/agent/restart/loose_numbers.h"

#include <algorithm>
#include <ranges>

#include "jvm/agent/restart/generic_calls.h"
#include "jvm/boundary/classes/descriptor.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

std::uint64_t bit_of_method(jmethodID method) { return std::uint64_t{1} << reinterpret_cast<Word>(method) % 61; }

std::string name_for_messages(JNIEnv* env, jmethodID method) {
  std::string name = text(jdk::declaring_class_name(env, method), '.', jdk::name_of(method).name);
  std::ranges::replace(name, '/', '.');
  return printable(name);
}

}  // namespace

LooseNumbers::LooseNumbers(JNIEnv* env, SandboxInstance& instance, CalledMethods& called,
                           const SetUpLog::Reproduced& reproduced)
    : instance_(instance), called_(called), reproduced_(reproduced) {
  const auto is_gone = [&](Word object) {
    return instance.engine().classify(object) != Address::kOwn && !instance.pointers->find(object);
  };
  called.for_each([&](jmethodID method, const CalledMethods::Called& seen) {
    std::vector<jlong> first;
    bool is_relative = !seen.results.empty();
    for (const auto& [number, objects] : seen.results) {
      is_relative &= std::ranges::any_of(objects, is_gone);
      if (number >= 0) {
        first.push_back(number);
      }
    }
    const auto is_old = [&](jlong number) { return !reproduced.contains({method, number}); };
    // Neither names nor bytecode tell what a downcall's results are, so it has to have been seen to count.
    if (seen.is_nameless && (first.size() < 2 || first[1] - first[0] != 1)) {
      return;
    }
    if (seen.is_generic) {
      generic_results_.emplace(method, OldNumbers(first, seen.gives_more || !seen.gives_numbers));
    } else if (seen.gives_numbers && (seen.gives_more || std::ranges::any_of(first, is_old))) {
      givers_.emplace(method, Giver{"", OldNumbers(first, seen.gives_more), is_relative, {}, seen.pattern});
    }
  });
  find_held(env, nullptr);
}

// After the first analysis, frames may hold new numbers. So what they hold is found anew only for a method that is
// just giving its first.
void LooseNumbers::find_held(JNIEnv* env, jmethodID newly_giving) {
  if (givers_.empty()) {
    return;
  }
  const auto all = std::views::keys(givers_);
  const bool is_first = std::exchange(analysed_version_, called_.version()) == 0;
  const auto paths = called_.number_paths(env, {all.begin(), all.end()});
  take_escaped_ = paths->take_escaped;
  for (auto& [method, giver] : givers_) {
    const auto found = paths->held.find(method);
    NumberPaths::Held now = found != paths->held.end() ? found->second : NumberPaths::Held();
    if (is_first || method == newly_giving) {
      now.for_good.merge(giver.held.for_good);
      now.goes_to_unlinked |= giver.held.goes_to_unlinked;
      giver.held = now;
    }
    if (giver.held.goes_to_unlinked) {
      giver.held.for_good.merge(now.takers);
      giver.held.has_escaped |= now.has_escaped;
    }
    if (giver.name.empty() && found != paths->held.end()) {
      giver.name = name_for_messages(env, method);
    }
    // An object's own numbers go with it, and are too many to suspect wherever a number is taken out of a box.
    giver.held.has_escaped &= !giver.is_relative;
  }
  std::erase_if(givers_, [](const auto& each) { return !each.second.held.is_any(); });
  note_takers();
}

void LooseNumbers::note_takers() {
  std::uint64_t concerned = 0;
  bool refuses = false;
  for (const auto& [method, giver] : givers_) {
    concerned |= bit_of_method(method);
    const auto note = [&](const NumberPaths::Taker& taker) {
      if (can_reach(method, giver, taker, giver.held.is_maker || giver.old.may_count())) {
        concerned |= bit_of_method(taker.method);
        refuses = true;
      }
    };
    std::ranges::for_each(giver.held.from_stacks, note);
    std::ranges::for_each(giver.held.for_good, note);
    std::ranges::for_each(std::views::keys(take_escaped_), note);
  }
  concerned_ = concerned;
  if (!refuses_any_.exchange(refuses) && refuses) {
    instance_.sandbox().close_fast_paths();
  }
}

// Any number that is taken out of a box could be any that was put in one. That alone is too little to go by, so the
// giver has to be named as a maker, or to have counted up to the number, and must not have behaved as no maker does.
bool LooseNumbers::Giver::may_name_object(jlong number) const {
  const bool is_status = !pattern.has_varied() && (held.is_checked || (held.is_tested_for_zero && number == 0) ||
                                                   (pattern.repeats() && !held.is_lookup));
  if (is_status || held.is_maker) {
    return !is_status;
  }
  return old.has_counted(number) && (pattern.has_varied() || has_given_anew) && !pattern.repeats_at_once() &&
         !pattern.follows_argument();
}

bool LooseNumbers::can_reach(jmethodID id, const Giver& giver, NumberPaths::Taker taker, bool may_be_index) const {
  const NumberPaths::Held& held = giver.held;
  const auto taking = held.has_escaped && taker.method != id ? take_escaped_.find(taker) : take_escaped_.end();
  return held.from_stacks.contains(taker) || held.for_good.contains(taker) ||
         (taking != take_escaped_.end() && may_be_index && (held.is_maker || !taking->second));
}

bool LooseNumbers::concerns(const Call& call) const {
  const std::uint64_t concerned = concerned_.load(std::memory_order_relaxed);
  return (concerned & bit_of_method(call.method.id())) != 0 || (concerned != 0 && call.is_unusual) ||
         is_generic(call.method);
}

std::optional<LooseNumbers::Refusal> LooseNumbers::check_arguments(JNIEnv* env, const Call& call) {
  if (concerned_ == 0) {
    return std::nullopt;
  }
  std::vector<std::optional<jlong>> values = integer_arguments(env, call.method, call.arguments);
  const auto is_old = [&](const std::pair<const jmethodID, Giver>& giver, std::optional<jlong> value) {
    return value && giver.second.old.contains(*value) && !reproduced_.contains({giver.first, *value}) &&
           !may_be_pointer(instance_, *value) &&
           !(giver.second.is_relative && (call.is_relative || is_descriptor(values[0].value_or(0))));
  };
  const std::lock_guard lock(mutex_);
  if (std::ranges::none_of(givers_, [&](const auto& giver) {
        return std::ranges::any_of(values, [&](std::optional<jlong> value) { return is_old(giver, value); });
      })) {
    return std::nullopt;
  }

  jmethodID taker = call.method.id();
  if (is_generic(call.method)) {
    taker = find_wrapper(env, call.method);
    if (taker == nullptr) {
      return std::nullopt;
    }
    called_.note_wrapper(env, taker);
    const std::size_t count = boundary::parse_method_descriptor(jdk::name_of(taker).descriptor).parameters.size();
    values.erase(values.begin(), values.end() - static_cast<std::ptrdiff_t>(std::min(count, values.size())));
  }
  // Code that has been loaded since may take numbers out of the places to which they escaped.
  if (call.is_unusual || taker != call.method.id()) {
    called_.note_callers(env);
    if (called_.version() != analysed_version_ && analyses_left_ > 0) {
      --analyses_left_;
      find_held(env, nullptr);
    }
  }
  for (const auto& each : givers_) {
    const auto& [method, giver] = each;
    for (int parameter = 0; parameter < std::ssize(values); ++parameter) {
      if (is_old(each, values[parameter]) &&
          can_reach(method, giver, {taker, parameter}, giver.may_name_object(values[parameter].value_or(-1)))) {
        const bool needs_reset = giver.has_given_anew || !giver.held.from_stacks.contains({taker, parameter});
        return Refusal{text(name_for_messages(env, taker), " was passed ", values[parameter].value_or(0),
                            ", which Java may have had from ", giver.name, " since before the sandbox was restarted",
                            needs_reset ? ". The old number and the new cannot be told apart. Stop using those from "
                                          "before, and call Sandboxes.resetGlobalSandbox"
                                        : ""),
                       needs_reset};
      }
    }
  }
  return std::nullopt;
}

// Only a function that set-up has found again can have been called before. A wrapper that first gives a number which
// its generic method may have given then is taken to have been.
jmethodID LooseNumbers::giving_wrapper(JNIEnv* env, const Call& call, jlong result) {
  constexpr std::size_t kMostWrappers = 4096;
  const auto results = generic_results_.find(call.method.id());
  if (call.set_up_pointers == 0 || results == generic_results_.end() || wrappers_.size() >= kMostWrappers) {
    return nullptr;
  }
  const auto [known, is_new] = wrappers_.try_emplace({call.method.id(), call.set_up_pointers});
  if (!is_new) {
    return known->second;
  }
  const auto is_new_object = [&](Word value) { return instance_.engine().classify(value) == Address::kOwn; };
  results->second.note_new(result);
  if (call.is_relative || !results->second.contains(result) || is_descriptor(result) ||
      may_be_pointer(instance_, result) ||
      std::ranges::any_of(wrapped_longs(env, call.method, call.arguments), is_new_object)) {
    return nullptr;
  }
  jmethodID wrapper = known->second = find_wrapper(env, call.method);
  if (wrapper != nullptr && givers_.emplace(wrapper, Giver{"", OldNumbers({}, true), false, {}, {}}).second) {
    called_.note_wrapper(env, wrapper);
    find_held(env, wrapper);
  }
  return wrapper;
}

// Until the lock is released, Java has had no new number from the method. So any that a frame holds then is old.
void LooseNumbers::note_result(JNIEnv* env, const Call& call, jlong result) {
  if (result < 0) {
    return;
  }
  const std::lock_guard lock(mutex_);
  const bool is_wrapped = is_generic(call.method);
  const auto found = givers_.find(is_wrapped ? giving_wrapper(env, call, result) : call.method.id());
  if (found == givers_.end()) {
    return;
  }
  Giver& giver = found->second;
  giver.old.note_new(result);
  giver.pattern.note(result, integer_arguments(env, call.method, call.arguments), [&] { return called_.now(); });
  if (!std::exchange(giver.has_given_anew, true) && !is_wrapped && !giver.held.from_stacks.empty()) {
    find_held(env, found->first);
  }
}

}  // namespace cheri_jni::agent

#include "jvm/agent/restart/stale_numbers.h"

#include <algorithm>
#include <ranges>

#include "jvm/agent/restart/loaded_classes.h"

namespace cheri_jni::agent {
namespace {

// Added to a number, it keeps that positive and distinct, and fits an int.
constexpr jlong kMark = 0x5A00'0000;
constexpr jlong kMarkable = 0x0100'0000;

bool is_marked(jlong value) { return value >= kMark && value < kMark + kMarkable; }

template <typename Map, typename Key>
auto all_with(Map& map, const Key& key) {
  const auto [first, last] = map.equal_range(key);
  return std::ranges::subrange(first, last);
}

// An old object may open itself again.
void forget_holder(JNIEnv* env, std::unordered_multimap<jlong, GlobalReference>& holders, jlong value, jobject holder) {
  const auto alike = all_with(holders, value);
  const auto own =
      std::ranges::find_if(alike, [&](const auto& each) { return env->IsSameObject(each.second.get(), holder); });
  if (own != alike.end()) {
    holders.erase(own);
  }
}

}  // namespace

StaleNumbers::StaleNumbers(JNIEnv* env, Fields fields, const Test& is_stale, bool is_forgiven)
    : fields_(std::move(fields)) {
  const LocalFrame frame(env);
  std::vector<jclass> types;
  std::vector<jclass> types_of_objects;
  for (const NumberField& field : *fields_) {
    types.push_back(static_cast<jclass>(env->NewLocalRef(field.type.get())));
    if (types.back() != nullptr && !field.is_static) {
      types_of_objects.push_back(types.back());
    }
  }
  const auto objects =
      types_of_objects.empty() ? std::vector<ReachableObject>() : reachable_objects(env, types_of_objects);
  for (std::size_t index = 0; index < types.size(); ++index) {
    const NumberField& field = (*fields_)[index];
    jclass type = types[index];
    if (type == nullptr) {
      continue;
    }
    OldValues old{&field, {}, {}, {}};
    for (const auto [holder, is_being_made] : field.is_static ? std::vector<ReachableObject>{{type, false}} : objects) {
      const jlong value = field.is_static || env->IsInstanceOf(holder, type) ? field.get(env, holder) : -1;
      if (value < 0 || (value == 0 && (field.zero_is_none || is_being_made)) || !is_stale(field, value)) {
        continue;
      }
      if (field.is_opaque && (value < kMarkable || is_marked(value))) {
        old.marked.insert(value);
        field.set(env, holder, value | kMark);
      } else if (field.stays_with_holder) {
        old.holders.emplace(value, GlobalReference(env, holder, Strength::kWeak));
      } else if (!is_forgiven) {
        old.withheld.insert(value);
        withholds_any_ = true;
      }
    }
    if (!old.marked.empty() || !old.holders.empty() || !old.withheld.empty()) {
      std::set<jmethodID> methods = field.producers;
      std::ranges::copy(std::views::keys(field.consumers), std::inserter(methods, methods.end()));
      old_.push_back(std::move(old));
      std::ranges::for_each(methods, [&](jmethodID method) { by_method_.emplace(method, &old_.back()); });
    }
  }
}

void StaleNumbers::check_arguments(JNIEnv* env, const BoundMethod& method, CallArguments& arguments, bool is_early,
                                   bool is_relative) {
  jobject receiver = arguments.object(CallArguments::kReceiver);
  for (OldValues* old : std::views::values(all_with(by_method_, method.id()))) {
    for (const int position : std::views::values(all_with(old->field->consumers, method.id()))) {
      const jlong value = position == NumberField::kThroughReceiver
                              ? old->field->get(env, receiver)
                              : arguments.integer(method.declaration().parameters[position]).value_or(-1);
      const auto is_receiver = [&](const auto& each) { return env->IsSameObject(each.second.get(), receiver); };
      const std::lock_guard lock(mutex_);
      if (position == NumberField::kThroughReceiver && method.habits.only_writes(old->field->id)) {
        forget_holder(env, old->holders, value, receiver);
      }
      if ((is_marked(value) && !old->marked.empty()) ||
          std::ranges::any_of(all_with(old->holders, value), is_receiver) ||
          (!is_relative && (old->withheld.contains(value) || (is_early && old->marked.contains(value))))) {
        refuse_call(text(method.full_name(), " was passed the number in ", old->field->name,
                         ", which is from before the sandbox was restarted"));
      }
    }
  }
}

void StaleNumbers::check_result(JNIEnv* env, const BoundMethod& method, jobject receiver, jlong result,
                                bool is_relative) {
  for (OldValues* old : std::views::values(all_with(by_method_, method.id()))) {
    if (!old->field->producers.contains(method.id())) {
      continue;
    }
    if (!is_relative && old->withheld.contains(result)) {
      refuse_call(text(method.full_name(), " gave ", result, ", which ", old->field->name,
                       " holds from before the sandbox was restarted, so the old and the new could not be told apart. "
                       "Stop using the objects from before, and call Sandboxes.resetGlobalSandbox"));
    }
    const std::lock_guard lock(mutex_);
    forget_holder(env, old->holders, result, receiver);
  }
}

}  // namespace cheri_jni::agent

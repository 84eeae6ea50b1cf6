#include "jvm/agent/restart/number_fields.h"

#include <classfile_constants.h>

#include <algorithm>

#include "jvm/agent/restart/number_names.h"
#include "jvm/agent/restart/value_flow.h"

namespace cheri_jni::agent {
namespace {

class Finder {
 public:
  Finder(JNIEnv* env, const std::vector<jclass>& types) : env_(env), classes_(env, types) {
    for (jclass type : types) {
      if (const LoadedClass* library = classes_.find(type)) {
        libraries_.insert(library);
      }
    }
  }

  std::vector<NumberField> find(const std::set<jmethodID>& producers) {
    std::map<const ClassMember*, std::vector<const ClassMember*>> sources;
    std::vector<NumberField> fields;
    for (const LoadedClass* library : libraries_) {
      for (const ClassMember& member : library->members) {
        if (member.method != nullptr && member.is(JVM_ACC_NATIVE)) {
          natives_.emplace(&classes_.overridden(member), &member);
        }
        if (producers.contains(member.method)) {
          for (const Location& location : flow_.spread_from({&classes_.overridden(member)})) {
            if (location.member != nullptr && location.member->field != nullptr) {
              sources[location.member].push_back(&member);
            }
          }
        } else if (is_set_by_c(member)) {
          add_own(member, fields);
        }
      }
    }
    for (const auto& [field, origins] : sources) {
      if (std::optional<NumberField> found = follow(*field, origins)) {
        fields.push_back(*std::move(found));
      }
    }
    return fields;
  }

 private:
  NumberField describe(const ClassMember& field) {
    std::string name = text(field.owner->name, '.', field.name);
    std::ranges::replace(name, '/', '.');
    return {.type = GlobalReference(env_, field.owner->type, Strength::kWeak),
            .id = field.field,
            .name = printable(name),
            .letter = field.descriptor[0],
            .is_static = field.is(JVM_ACC_STATIC),
            .producers = {},
            .consumers = {}};
  }

  bool is_set_by_c(const ClassMember& field) {
    if (field.is(JVM_ACC_STATIC) || !is_integer(field.descriptor) || !names_identifier(field.name)) {
      return false;
    }
    flow_.spread_from({&field});
    return !flow_.stored.contains({&field});
  }

  // If Java reads it, it counts only if Java also passes it back.
  void add_own(const ClassMember& field, std::vector<NumberField>& fields) {
    const bool is_read = flow_.read.contains({&field});
    std::optional<NumberField> own = is_read ? follow(field, {}) : describe(field);
    if (!own) {
      return;
    }
    NumberField& found = fields.emplace_back(*std::move(own));
    found.zero_is_none |= found.letter == 'J';
    found.is_opaque = false;  // C may read it too.
    found.stays_with_holder |= !is_read;
    for (const ClassMember& member : field.owner->members) {
      if (member.method != nullptr && member.is(JVM_ACC_NATIVE) && !member.is(JVM_ACC_STATIC)) {
        found.consumers.emplace(member.method, NumberField::kThroughReceiver);
      }
    }
  }

  std::vector<const ClassMember*> natives_for(const ClassMember* method) const {
    std::vector<const ClassMember*> natives;
    for (auto [each, end] = natives_.equal_range(method); each != end; ++each) {
      natives.push_back(each->second);
    }
    if (natives.empty() && method->method != nullptr && method->is(JVM_ACC_NATIVE)) {
      natives.push_back(method);
    }
    return natives;
  }

  std::optional<NumberField> follow(const ClassMember& field, const std::vector<const ClassMember*>& origins) {
    NumberField found = describe(field);
    for (const ClassMember* origin : origins) {
      found.producers.insert(origin->method);
    }
    found.is_opaque = !field.is(JVM_ACC_FINAL) || !found.is_static;  // Or the JIT takes it for a constant.
    found.is_opaque &= found.letter == 'I' || found.letter == 'J';   // Or it has no room for a mark.
    // Serialization, and any class that calls a getter, would see a changed value.
    const LocalReference serializable(env_, env_->FindClass("java/io/Serializable"));
    found.is_opaque &= found.is_static || field.is(JVM_ACC_TRANSIENT) ||
                       !env_->IsAssignableFrom(field.owner->type, serializable.as_class());
    found.stays_with_holder = !found.is_static;
    const bool is_identifier = names_identifier(field.name);
    bool names_something = false;
    for (const Location& location : flow_.spread_from({&field})) {
      if (location.member == nullptr) {
        continue;
      }
      found.is_opaque &= !flow_.observed.contains(location) &&
                         (location.parameter != Location::kResult || location.member->is(JVM_ACC_NATIVE) ||
                          !location.member->is(JVM_ACC_PUBLIC | JVM_ACC_PROTECTED));
      found.zero_is_none |= flow_.compared_with_zero.contains(location);
      for (const ClassMember* native : natives_for(location.member)) {
        if (location.parameter == Location::kResult) {
          continue;
        }
        found.consumers.emplace(native->method, location.parameter);
        found.stays_with_holder &=
            !native->is(JVM_ACC_STATIC) && (env_->IsAssignableFrom(native->owner->type, field.owner->type) ||
                                            env_->IsAssignableFrom(field.owner->type, native->owner->type));
        // A value that goes back to where it came from is a running total, such as a checksum.
        names_something |= is_identifier || (!found.producers.contains(native->method) &&
                                             !follows_data(*native, location.parameter) && !explains_failure(*native));
      }
    }
    const auto measures = [](const ClassMember* member) { return names_measure(member->name); };
    const bool is_measure = !is_identifier && (measures(&field) || std::ranges::all_of(origins, measures));
    return names_something && !is_measure ? std::optional(std::move(found)) : std::nullopt;
  }

  JNIEnv* env_;
  LoadedClasses classes_;
  ValueFlow flow_{classes_};
  std::set<const LoadedClass*> libraries_;
  std::multimap<const ClassMember*, const ClassMember*> natives_;  // By what they override.
};

}  // namespace

jlong NumberField::get(JNIEnv* env, jobject holder) const { return read_integer(env, holder, id, letter, is_static); }

void NumberField::set(JNIEnv* env, jobject holder, jlong value) const {
  auto* owner = static_cast<jclass>(holder);
  const auto narrow = static_cast<jint>(value);
  if (letter == 'J') {
    is_static ? env->SetStaticLongField(owner, id, value) : env->SetLongField(holder, id, value);
  } else {
    is_static ? env->SetStaticIntField(owner, id, narrow) : env->SetIntField(holder, id, narrow);
  }
}

std::vector<NumberField> find_number_fields(JNIEnv* env, const std::vector<jclass>& types,
                                            const std::set<jmethodID>& producers) {
  const LocalFrame frame(env);
  return Finder(env, types).find(producers);
}

}  // namespace cheri_jni::agent

#include "jvm/agent/restart/number_fields.h"

#include <classfile_constants.h>

#include <algorithm>
#include <cctype>

#include "jvm/agent/restart/value_flow.h"
#include "jvm/boundary/classes/descriptor.h"

namespace cheri_jni::agent {
namespace {

// A length and an index take the same paths, so names have to tell them apart.
constexpr std::string_view kIdentifiers = " cookie descriptor fd handle id ident idx index key peer ref slot token ";
constexpr std::string_view kMeasures =
    " adler bound bytes capacity checksum code count crc err errno error flags hash height len length level limit max "
    "millis min nanos offset pos position rc result seed size status sum time total version width ";
constexpr std::string_view kFailures = " err errno error strerror ";

// Words end at a capital, or at anything but a letter.
bool has_word(std::string_view name, std::string_view words) {
  std::string word = " ";
  for (std::size_t at = 0; at <= name.size(); ++at) {
    const unsigned char letter = at < name.size() ? name[at] : '_';
    if (!std::isalpha(letter) ||
        (std::isupper(letter) && at != 0 && std::islower(static_cast<unsigned char>(name[at - 1])))) {
      if (words.find(word + ' ') != std::string_view::npos) {
        return true;
      }
      word = " ";
    }
    if (std::isalpha(letter)) {
      word += static_cast<char>(std::tolower(letter));
    }
  }
  return false;
}

// What follows an array or a buffer is an offset or a length in it.
bool follows_data(const ClassMember& method, int parameter) {
  const std::vector<std::string_view> types = boundary::parse_method_descriptor(method.descriptor).parameters;
  return std::any_of(types.begin(), types.begin() + parameter, [](std::string_view type) {
    return type.starts_with('[') || type.ends_with("Buffer;") || type == "Ljava/lang/Object;";
  });
}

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
            if (location.member->field != nullptr) {
              sources[location.member].push_back(&member);
            }
          }
        } else if (is_kept_by_c(member)) {
          fields.push_back(describe_own(member));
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
            .is_long = field.descriptor == "J",
            .is_static = field.is(JVM_ACC_STATIC),
            .producers = {},
            .consumers = {}};
  }

  bool is_kept_by_c(const ClassMember& field) {
    if (field.is(JVM_ACC_STATIC) || (field.descriptor != "I" && field.descriptor != "J") ||
        !has_word(field.name, kIdentifiers)) {
      return false;
    }
    flow_.spread_from({&field});
    return !flow_.used.contains({&field});
  }

  NumberField describe_own(const ClassMember& field) {
    NumberField found = describe(field);
    found.zero_is_none = found.is_long;
    found.stays_with_holder = true;
    for (const ClassMember& member : field.owner->members) {
      if (member.method != nullptr && member.is(JVM_ACC_NATIVE) && !member.is(JVM_ACC_STATIC)) {
        found.consumers.emplace(member.method, NumberField::kThroughReceiver);
      }
    }
    return found;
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
    // Serialization, and any class that calls a getter, would see a changed value.
    const LocalReference serializable(env_, env_->FindClass("java/io/Serializable"));
    found.is_opaque &= found.is_static || field.is(JVM_ACC_TRANSIENT) ||
                       !env_->IsAssignableFrom(field.owner->type, serializable.as_class());
    found.stays_with_holder = !found.is_static;
    const bool is_identifier = has_word(field.name, kIdentifiers);
    bool names_something = false;
    for (const Location& location : flow_.spread_from({&field})) {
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
        names_something |=
            is_identifier || (!found.producers.contains(native->method) && !follows_data(*native, location.parameter) &&
                              !has_word(native->name, kFailures));
      }
    }
    const auto measures = [](const ClassMember* member) { return has_word(member->name, kMeasures); };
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

jlong NumberField::get(JNIEnv* env, jobject holder) const {
  auto* owner = static_cast<jclass>(holder);
  if (is_long) {
    return is_static ? env->GetStaticLongField(owner, id) : env->GetLongField(holder, id);
  }
  return is_static ? env->GetStaticIntField(owner, id) : env->GetIntField(holder, id);
}

void NumberField::set(JNIEnv* env, jobject holder, jlong value) const {
  auto* owner = static_cast<jclass>(holder);
  const auto narrow = static_cast<jint>(value);
  if (is_long) {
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

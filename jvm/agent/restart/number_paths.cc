#include "jvm/agent/restart/number_paths.h"

#include <classfile_constants.h>

#include <algorithm>
#include <optional>

#include "jvm/agent/restart/number_names.h"
#include "jvm/agent/restart/value_flow.h"
#include "jvm/boundary/classes/descriptor.h"

namespace cheri_jni::agent {
namespace {

class PathFinder {
 public:
  PathFinder(JNIEnv* env, const NumberEnds& ends, const std::set<CodePlace>& places)
      : ends_(ends), classes_(env, all_types(ends)), flow_(classes_, places, ends.called_by_jdk) {
    for (const bool is_wrapper : {false, true}) {
      for (jclass type : is_wrapper ? ends.wrapper_types : ends.types) {
        if (const LoadedClass* loaded = classes_.find(type)) {
          add_methods(*loaded, is_wrapper);
        }
      }
    }
  }

  NumberPaths find() {
    for (const auto& [root, method] : methods_) {
      if (ends_.givers.contains(method->method) &&
          (names_maker(method->name, method->descriptor) || !names_measure(method->name))) {
        follow(*method, flow_.spread_from({root}));
      }
    }
    if (std::ranges::any_of(paths_.held, [](const auto& each) { return each.second.has_escaped; })) {
      find_takers_of_escaped();
    }
    return std::move(paths_);
  }

 private:
  static std::vector<jclass> all_types(const NumberEnds& ends) {
    std::vector<jclass> types = ends.types;
    types.insert(types.end(), ends.wrapper_types.begin(), ends.wrapper_types.end());
    return types;
  }

  void add_methods(const LoadedClass& type, bool is_wrapper) {
    for (const ClassMember& member : type.members) {
      if (member.method != nullptr && (is_wrapper || member.is(JVM_ACC_NATIVE)) &&
          !ends_.generic.contains(member.method)) {
        methods_.emplace(&classes_.overridden(member), &member);
      }
    }
  }

  // A value that goes back to where it came from is a running total, such as a checksum.
  std::set<NumberPaths::Taker> takers_among(const std::set<Location>& locations, const ClassMember& giver) const {
    std::set<NumberPaths::Taker> takers;
    for (const Location& location : locations) {
      for (auto each = methods_.lower_bound({location.member, nullptr});
           location.parameter >= 0 && each != methods_.end() && each->first == location.member; ++each) {
        const ClassMember& method = *each->second;
        if (&method != &giver && !explains_failure(method) &&
            (names_maker(giver.name, giver.descriptor) || !follows_data(method, location.parameter))) {
          takers.insert({method.method, location.parameter});
        }
      }
    }
    return takers;
  }

  void follow(const ClassMember& giver, const std::set<Location>& reached) {
    NumberPaths::Held held;
    held.is_maker = names_maker(giver.name, giver.descriptor);
    held.is_lookup = names_lookup(giver.name);
    const auto reaches = [&](const std::set<Location>& uses) {
      return std::ranges::any_of(reached,
                                 [&](const Location& at) { return at.member != nullptr && uses.contains(at); });
    };
    held.is_tested_for_zero = reaches(flow_.compared_with_zero);
    // A maker's index is compared too, with the constant that stands for failure.
    held.is_checked = reaches(flow_.switched_on) || (!held.is_maker && reaches(flow_.compared_with_constant));
    held.has_escaped = (reached.contains(kEscaped) || ends_.called_by_jdk.contains(giver.method) ||
                        may_fill_array(giver.name, giver.descriptor)) &&
                       (held.is_maker || !(names_reader(giver.name) || has_nothing_to_keep(giver)));
    // StaleNumbers sees to the fields that hold what a native method gave.
    if (!giver.is(JVM_ACC_NATIVE)) {
      held.for_good = takers_from_fields(reached, giver);
    }
    held.takers = takers_among(reached, giver);
    paths_.depends_on_stacks |= !held.takers.empty() || reached.contains(kUnlinked);
    for (const Location& location : reached) {
      if (location.is_in_frame()) {
        const std::set<Location> onward = flow_.spread_from(location);
        held.goes_to_unlinked |= onward.contains(kUnlinked);
        held.from_stacks.merge(takers_among(onward, giver));
        held.for_good.merge(takers_from_fields(onward, giver));
      }
    }
    if (held.is_any()) {
      paths_.held.emplace(giver.method, std::move(held));
    }
  }

  std::set<NumberPaths::Taker> takers_from_fields(const std::set<Location>& locations, const ClassMember& giver) {
    std::set<NumberPaths::Taker> takers;
    for (const Location& location : locations) {
      if (const ClassMember* field = location.member; field != nullptr && field->field != nullptr &&
                                                      (names_identifier(field->name) || !names_measure(field->name))) {
        takers.merge(takers_among(flow_.spread_from(location), giver));
      }
    }
    return takers;
  }

  void find_takers_of_escaped() {
    // What a wrapper returns comes out of a box, but is C's.
    const auto is_from_c = [&](const Location& location) {
      const auto found = methods_.lower_bound({location.member, nullptr});
      return location.parameter == Location::kResult && found != methods_.end() && found->first == location.member;
    };
    for (const auto& [root, method] : methods_) {
      const std::vector<std::string_view> types = boundary::parse_method_descriptor(method->descriptor).parameters;
      for (int parameter = 0; parameter < std::ssize(types) && !explains_failure(*method); ++parameter) {
        if (is_integer(types[parameter]) &&
            (ends_.called_by_jdk.contains(method->method) || flow_.can_get_escaped({root, parameter}, is_from_c))) {
          paths_.take_escaped[{method->method, parameter}] = follows_data(*method, parameter);
        }
      }
    }
  }

  const NumberEnds& ends_;
  LoadedClasses classes_;
  ValueFlow flow_;
  std::set<std::pair<const ClassMember*, const ClassMember*>> methods_;  // Each after the one that it overrides.
  NumberPaths paths_;
};

NumberPaths find_paths_from(JNIEnv* env, const NumberEnds& ends, const std::set<CodePlace>& places) {
  const LocalFrame frame(env);
  return PathFinder(env, ends, places).find();
}

}  // namespace

// Most libraries have no number that comes back at all, and their threads need not be stopped.
NumberPaths find_number_paths(JNIEnv* env, const NumberEnds& ends) {
  const NumberPaths paths = find_paths_from(env, ends, {});
  return paths.depends_on_stacks ? find_paths_from(env, ends, places_of_threads(env)) : paths;
}

}  // namespace cheri_jni::agent

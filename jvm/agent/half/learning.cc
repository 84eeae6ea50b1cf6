#include "jvm/agent/half/learning.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "jvm/agent/half/membership.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/introspection.h"

namespace cheri_jni::agent {
namespace {

constexpr int kMostLearningFrames = 24;

struct References {
  std::vector<std::string> unresolved;
  std::vector<std::weak_ptr<ClassGroup>> halves;
};

std::mutex references_mutex;
[[clang::no_destroy]] std::map<std::string, References> references;  // By the name of the class that has them.

std::shared_ptr<ClassGroup> half_of_class(JNIEnv* env, jclass type) {
  std::shared_ptr<ClassGroup> group = group_of(env, type, true);
  return group != nullptr && group->proves_to_be_half(env) ? group : nullptr;
}

// Loads the classes that this one names, once, without initialising them.
std::vector<std::weak_ptr<ClassGroup>> halves_named_by(JNIEnv* env, jclass type) {
  const std::string name = jdk::class_name(type);
  std::unique_lock lock(references_mutex);
  References own = references[name];
  lock.unlock();
  const LocalReference loader = jdk::loader_of(env, type);
  for (const std::string& named : own.unresolved) {
    try {
      const LocalReference other = jdk::load_class_early(env, loader.get(), named);
      if (auto group = other ? half_of_class(env, other.as_class()) : nullptr) {
        own.halves.push_back(group);
      }
    } catch (const JavaThrew&) {
      env->ExceptionClear();  // It is optional.
    }
  }
  lock.lock();
  references[name] = {{}, own.halves};
  return own.halves;
}

}  // namespace

void note_references(const ClassOutline& outline) {
  References own;
  for (const std::string_view named : outline.classes) {
    if (!named.starts_with("java/") && !named.starts_with('[')) {
      std::ranges::replace(own.unresolved.emplace_back(named), '/', '.');
    }
  }
  const std::lock_guard lock(references_mutex);
  references[outline.name] = std::move(own);
}

void join_half_at(JNIEnv* env, const std::shared_ptr<JavaHalf>& half, Word address) {
  if (!half->is_watched() || jdk::DirectMemory::containing(address, 1) != nullptr) {
    return;
  }
  for (const std::shared_ptr<JavaHalf>& other : JavaHalf::all()) {
    if (&other->domain() == &half->domain() && other->has_memory_at(address)) {
      half->join(env, other);
      return;
    }
  }
}

// A large program uses well-known libraries all over, so such a half counts only if the watched jar itself names it.
void join_half_of_callers(JNIEnv* env, const std::shared_ptr<JavaHalf>& half) {
  if (!half->is_watched()) {
    return;
  }
  const LocalFrame frame(env, 2 * kMostLearningFrames);
  std::vector<std::shared_ptr<JavaHalf>> found;
  for (jmethodID caller : jdk::callers(kMostLearningFrames)) {
    jclass type = jdk::declaring_class(caller);
    const std::shared_ptr<ClassGroup> own = group_of(env, type, true);
    if (own == nullptr) {
      continue;
    }
    for (const std::weak_ptr<ClassGroup>& each : halves_named_by(env, type)) {
      const std::shared_ptr<ClassGroup> named = each.lock();
      if (named != nullptr && named->half != half && &named->half->domain() == &half->domain() &&
          !named->half->is_watched() && (!named->is_named || named == own || own->half == half)) {
        found.push_back(named->half);
      }
    }
  }
  if (!found.empty()) {
    const auto running = std::ranges::find_if(found, [](const auto& each) { return each->sandbox() != nullptr; });
    half->join(env, running != found.end() ? *running : found.front());
  }
}

}  // namespace cheri_jni::agent

#include "jvm/agent/restart/loaded_classes.h"

#include <classfile_constants.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "jvm/jdk/classes.h"
#include "jvm/jdk/introspection.h"

namespace cheri_jni::agent {
namespace {

using TextHashes = std::unordered_map<jlong, std::vector<std::uint32_t>>;

// All three are under the mutex. A class's tag is a number that no other has had.
std::mutex inspection_mutex;
jlong last_class_tag = 0;
[[clang::no_destroy]] TextHashes texts_by_tag;

jvmtiEnv* inspector() {
  static jvmtiEnv* const environment = [] {
    jvmtiCapabilities capabilities{};
    capabilities.can_tag_objects = 1;
    capabilities.can_get_bytecodes = 1;
    capabilities.can_get_constant_pool = 1;
    return jdk::new_jvmti_environment(capabilities, {}, {});
  }();
  return environment;
}

jlong tag_of_class(jclass type) {
  jlong tag = 0;
  check_jvmti(inspector()->GetTag(type, &tag));
  if (tag == 0) {
    tag = ++last_class_tag;
    check_jvmti(inspector()->SetTag(type, tag));
  }
  return tag;
}

std::uint32_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

bool is_jdk_loader(JNIEnv* env, jobject loader) {
  return loader == nullptr || env->IsSameObject(loader, jdk::classes.platform_loader);
}

bool has_linked_to(JNIEnv* env, jobject loader, const std::unordered_set<jlong>& tags) {
  const LocalFrame frame(env);
  JvmtiArray<jclass> known;
  check_jvmti(inspector()->GetClassLoaderClasses(loader, &known.count, &known.data));
  return std::ranges::any_of(known.items(), [&](jclass type) { return tags.contains(tag_of_class(type)); });
}

template <typename Visit>
void for_each_field(jclass type, const Visit& visit) {
  JvmtiArray<jfieldID> fields;
  check_jvmti(jvm.jvmti->GetClassFields(type, &fields.count, &fields.data));
  for (jfieldID field : fields.items()) {
    JvmtiArray<char> name;
    JvmtiArray<char> descriptor;
    jint modifiers = 0;
    check_jvmti(jvm.jvmti->GetFieldName(type, field, &name.data, &descriptor.data, nullptr));
    check_jvmti(jvm.jvmti->GetFieldModifiers(type, field, &modifiers));
    visit(field, name.data, descriptor.data, modifiers);
  }
}

// Tags the objects of some classes. One that is on a stack gets a tag of its own, below that of the others.
struct HeapWalk {
  static constexpr jlong kFound = -1;

  struct OnStack {
    // Before its constructor runs, it is only among a frame's operands.
    [[nodiscard]] bool is_being_made() const {
      const auto is_operand = [](const jvmtiHeapReferenceInfoStackLocal& place) {
        jint locals = 0;
        return jvm.jvmti->GetMaxLocals(place.method, &locals) == JVMTI_ERROR_NONE && place.slot >= locals;
      };
      const auto is_constructed = [](const auto& place) {
        return place.slot == 0 && jdk::name_of(place.method).name == "<init>";
      };
      return std::ranges::any_of(places, is_constructed) || (!is_elsewhere && std::ranges::all_of(places, is_operand));
    }

    bool is_elsewhere;
    std::vector<jvmtiHeapReferenceInfoStackLocal> places;
  };

  void visit(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo* details, jlong& tag) {
    const bool is_on_stack = kind == JVMTI_HEAP_REFERENCE_STACK_LOCAL;
    if (tag >= kFound && is_on_stack) {
      on_stacks.push_back({tag == kFound, {}});
      tag = kFound - std::ssize(on_stacks);
    }
    if (tag >= kFound) {
      tag = kFound;
    } else if (is_on_stack) {
      on_stack(tag).places.push_back(details->stack_local);
    } else {
      on_stack(tag).is_elsewhere = true;
    }
  }

  OnStack& on_stack(jlong tag) { return on_stacks[kFound - tag - 1]; }

  std::unordered_set<jlong> classes;
  std::vector<OnStack> on_stacks;
};

}  // namespace

ConstantPool::ConstantPool(jclass type) {
  constexpr std::string_view kSizes = "030559933555500435533";  // By tag. A text's bytes come on top.
  jint count = 0;
  JvmtiArray<std::uint8_t> pool;
  check_jvmti(inspector()->GetConstantPool(type, &count, &pool.count, &pool.data));
  bytes_.assign(pool.items().begin(), pool.items().end());
  starts_.resize(count, bytes_.size());
  for (std::size_t index = 1, at = 0; index < starts_.size() && at < bytes_.size(); ++index) {
    const std::uint8_t tag = bytes_[at];
    starts_[index] = at;
    at += kSizes.at(tag) - '0' + (tag == JVM_CONSTANT_Utf8 ? index_at(at + 1) : 0);
    index += tag == JVM_CONSTANT_Long || tag == JVM_CONSTANT_Double ? 1 : 0;
  }
  bytes_.push_back(0);
}

std::string_view ConstantPool::text_at(std::size_t index) const {
  const std::size_t at = starts_.at(index);
  return std::string_view(reinterpret_cast<const char*>(bytes_.data()), bytes_.size()).substr(at + 3, index_at(at + 1));
}

ConstantPool::Reference ConstantPool::reference(std::size_t index) const {
  const std::size_t at = starts_.at(index);
  const std::size_t names = starts_.at(index_at(at + 3));
  return {bytes_[at] == JVM_CONSTANT_InvokeDynamic ? "" : text_at(index_at(starts_.at(index_at(at + 1)) + 1)),
          text_at(index_at(names + 1)), text_at(index_at(names + 3))};
}

std::vector<std::string_view> ConstantPool::texts() const {
  std::vector<std::string_view> texts;
  for (std::size_t index = 0; index < starts_.size(); ++index) {
    if (bytes_[starts_[index]] == JVM_CONSTANT_Utf8) {
      texts.push_back(text_at(index));
    }
  }
  return texts;
}

std::vector<ConstantPool::Reference> ConstantPool::fields_with_handles() const {
  std::vector<Reference> fields;
  for (const std::size_t at : starts_) {
    if (bytes_[at] == JVM_CONSTANT_MethodHandle && bytes_.at(at + 1) <= JVM_REF_putStatic) {
      fields.push_back(reference(index_at(at + 2)));
    }
  }
  return fields;
}

bool ConstantPool::is_negative_number(std::size_t index) const {
  const std::size_t at = starts_.at(index);
  return (bytes_[at] == JVM_CONSTANT_Integer || bytes_[at] == JVM_CONSTANT_Long) && bytes_.at(at + 1) >= 0x80;
}

LoadedClasses::LoadedClasses(JNIEnv* env, std::span<const jclass> libraries) : env_(env), lock_(inspection_mutex) {
  std::unordered_set<jlong> library_tags;
  for (jclass type : libraries) {
    library_tags.insert(tag_of_class(type));
  }
  JvmtiArray<jclass> all;
  check_jvmti(inspector()->GetLoadedClasses(&all.count, &all.data));
  std::vector<std::pair<LocalReference, bool>> loaders;
  TextHashes before = std::exchange(texts_by_tag, {});  // What is left in it is of unloaded classes.
  for (jclass type : all.items()) {
    if ((jdk::status_of(type) & (JVMTI_CLASS_STATUS_PREPARED | JVMTI_CLASS_STATUS_ERROR)) !=
        JVMTI_CLASS_STATUS_PREPARED) {
      continue;
    }
    LocalReference loader = jdk::loader_of(env, type);
    if (is_jdk_loader(env, loader.get())) {
      others_.insert(jdk::class_name(type));
      continue;
    }
    const jlong tag = tag_of_class(type);
    texts_by_tag.insert(before.extract(tag));
    auto known =
        std::ranges::find_if(loaders, [&](auto& each) { return env->IsSameObject(each.first.get(), loader.get()); });
    if (known == loaders.end()) {
      const bool is_wanted = has_linked_to(env, loader.get(), library_tags);
      known = loaders.emplace(known, std::move(loader), is_wanted);
    }
    if (!known->second) {
      others_.insert(jdk::class_name(type));
      continue;
    }
    std::vector<std::uint32_t>& hashes = texts_by_tag[tag];
    if (hashes.empty()) {
      const ConstantPool pool(type);
      std::ranges::transform(pool.texts(), std::back_inserter(hashes), hash_of);
      std::ranges::sort(hashes);
    }
    LoadedClass& added = classes_.emplace_back(type, jdk::class_name(type), &hashes);
    by_name_.emplace(added.name, &added);
  }
}

LoadedClass* LoadedClasses::find(jclass type) {
  const auto found = by_name_.find(jdk::class_name(type));
  return found == by_name_.end() || !env_->IsSameObject(found->second->type, type) ? nullptr : &read(*found->second);
}

LoadedClass& LoadedClasses::read(LoadedClass& loaded) {
  if (std::exchange(loaded.is_read, true)) {
    return loaded;
  }
  for (jmethodID method : jdk::methods_of(loaded.type)) {
    auto [name, descriptor] = jdk::name_of(method);
    jint modifiers = 0;
    check_jvmti(jvm.jvmti->GetMethodModifiers(method, &modifiers));
    loaded.members.emplace_back(&loaded, std::move(name), std::move(descriptor), modifiers, method, nullptr);
  }
  for_each_field(loaded.type, [&](jfieldID field, const char* name, const char* descriptor, jint modifiers) {
    loaded.members.emplace_back(&loaded, name, descriptor, modifiers, nullptr, field);
  });
  JvmtiArray<jclass> interfaces;
  check_jvmti(jvm.jvmti->GetImplementedInterfaces(loaded.type, &interfaces.count, &interfaces.data));
  std::vector<jclass> supertypes{env_->GetSuperclass(loaded.type)};
  supertypes.insert(supertypes.end(), interfaces.items().begin(), interfaces.items().end());
  for (jclass supertype : supertypes) {
    if (LoadedClass* found = supertype == nullptr ? nullptr : find(supertype)) {
      loaded.supertypes.push_back(found);
    }
  }
  return loaded;
}

const ClassMember* LoadedClasses::declaration(LoadedClass& from, std::string_view name, std::string_view descriptor) {
  for (const ClassMember& member : read(from).members) {
    if (member.name == name && member.descriptor == descriptor) {
      return &member;
    }
  }
  for (LoadedClass* supertype : from.supertypes) {
    if (const ClassMember* found = declaration(*supertype, name, descriptor)) {
      return found;
    }
  }
  return nullptr;
}

const ClassMember& LoadedClasses::overridden(const ClassMember& method) {
  const auto is_virtual = [](const ClassMember& each) {
    return each.method != nullptr && !each.is(JVM_ACC_STATIC | JVM_ACC_PRIVATE) && each.name != "<init>";
  };
  for (LoadedClass* supertype : method.owner->supertypes) {
    const ClassMember* above = is_virtual(method) ? declaration(*supertype, method.name, method.descriptor) : nullptr;
    if (above != nullptr && is_virtual(*above)) {
      return overridden(*above);
    }
  }
  return method;  // NOLINT(bugprone-return-const-ref-from-parameter): every member belongs to this object.
}

const ClassMember* LoadedClasses::resolve(const ConstantPool::Reference& reference, LoadedClass& user) {
  // A hidden class has a dot in its name, and spells what follows that differently.
  const std::size_t dot = user.name.find('.');
  const bool is_own = dot != std::string::npos && reference.owner.starts_with(user.name.substr(0, dot));
  const auto known = by_name_.find(reference.owner);
  LoadedClass* owner = known != by_name_.end() ? known->second : is_own ? &user : nullptr;
  const ClassMember* found = owner == nullptr ? nullptr : declaration(*owner, reference.name, reference.descriptor);
  return found == nullptr ? nullptr : &overridden(*found);
}

std::vector<const ClassMember*> LoadedClasses::lambdas(const LoadedClass& user, std::string_view descriptor) {
  const std::string prefix = user.name + "$$Lambda";
  const std::string constructor = text(descriptor.substr(0, descriptor.find(')')), ")V");
  std::vector<const ClassMember*> found;
  for (auto each = by_name_.lower_bound(prefix); each != by_name_.end() && each->first.starts_with(prefix); ++each) {
    found.push_back(declaration(*each->second, "<init>", constructor));
  }
  std::erase(found, nullptr);
  return found;
}

std::vector<LoadedClass*> LoadedClasses::mentioning(const ClassMember& member) {
  const std::uint32_t name = hash_of(member.name);
  const std::uint32_t descriptor = hash_of(member.descriptor);
  std::vector<LoadedClass*> found;
  for (LoadedClass& each : classes_) {
    // No one else's constructor is this one.
    if (std::ranges::binary_search(*each.texts, name) && std::ranges::binary_search(*each.texts, descriptor) &&
        (member.name != "<init>" || &each == member.owner)) {
      found.push_back(&read(each));
    }
  }
  return found;
}

std::vector<std::uint8_t> LoadedClasses::bytecodes(const ClassMember& method) {
  JvmtiArray<std::uint8_t> code;
  if (method.method != nullptr && !method.is(JVM_ACC_NATIVE | JVM_ACC_ABSTRACT)) {
    check_jvmti(inspector()->GetBytecodes(method.method, &code.count, &code.data));
  }
  return {code.items().begin(), code.items().end()};
}

std::vector<ReachableObject> reachable_objects(JNIEnv* env, std::span<const jclass> types) {
  const std::lock_guard lock(inspection_mutex);
  HeapWalk walk;
  {
    const LocalFrame frame(env);
    JvmtiArray<jclass> all;
    check_jvmti(inspector()->GetLoadedClasses(&all.count, &all.data));
    for (jclass each : all.items()) {
      if (std::ranges::any_of(types, [&](jclass type) { return env->IsAssignableFrom(each, type); })) {
        walk.classes.insert(tag_of_class(each));
      }
    }
  }
  jvmtiHeapCallbacks callbacks{};
  callbacks.heap_reference_callback = [](jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo* details,
                                         jlong class_tag, jlong, jlong, jlong* tag, jlong*, jint, void* state) -> jint {
    if (auto* own = static_cast<HeapWalk*>(state); own->classes.contains(class_tag)) {
      own->visit(kind, details, *tag);
    }
    return JVMTI_VISIT_OBJECTS;
  };
  check_jvmti(inspector()->FollowReferences(JVMTI_HEAP_FILTER_CLASS_UNTAGGED, nullptr, nullptr, &callbacks, &walk));
  std::vector<jlong> wanted(walk.on_stacks.size() + 1);
  std::iota(wanted.begin(), wanted.end(), -std::ssize(wanted));
  JvmtiArray<jobject> objects;
  JvmtiArray<jlong> tags;
  check_jvmti(inspector()->GetObjectsWithTags(static_cast<jint>(wanted.size()), wanted.data(), &objects.count,
                                              &objects.data, &tags.data));
  std::vector<ReachableObject> found;
  for (jobject object : objects.items()) {
    const jlong tag = tags.data[found.size()];
    check_jvmti(inspector()->SetTag(object, 0));
    found.push_back({object, tag != HeapWalk::kFound && walk.on_stack(tag).is_being_made()});
  }
  return found;
}

std::set<CodePlace> places_of_threads(JNIEnv* env) {
  constexpr jint kDeepest = 1 << 14;
  constexpr int kFirstWithVirtualThreads = 21;
  const LocalFrame frame(env);
  JvmtiArray<jthread> platform_threads;
  check_jvmti(jvm.jvmti->GetAllThreads(&platform_threads.count, &platform_threads.data));
  std::vector<jthread> threads(platform_threads.items().begin(), platform_threads.items().end());
  if (jdk::release() >= kFirstWithVirtualThreads) {
    jclass type = static_cast<jclass>(jdk::load_class(env, nullptr, "java.lang.VirtualThread").release());
    if ((jdk::status_of(type) & JVMTI_CLASS_STATUS_INITIALIZED) != 0) {
      std::ranges::transform(reachable_objects(env, {&type, 1}), std::back_inserter(threads), &ReachableObject::object);
    }
  }
  std::set<CodePlace> places;
  std::vector<jvmtiFrameInfo> frames(kDeepest);
  for (jthread thread : threads) {
    jint count = 0;
    const jvmtiError error = jvm.jvmti->GetStackTrace(thread, 0, kDeepest, frames.data(), &count);
    check_jvmti(error == JVMTI_ERROR_THREAD_NOT_ALIVE ? JVMTI_ERROR_NONE : error);
    for (const jvmtiFrameInfo& each : std::span(frames).first(error == JVMTI_ERROR_NONE ? count : 0)) {
      places.emplace(each.method, each.location);
    }
  }
  return places;
}

bool is_of_jdk(JNIEnv* env, jmethodID method) {
  return is_jdk_loader(env, jdk::loader_of(env, LocalReference(env, jdk::declaring_class(method)).as_class()).get());
}

jlong read_integer(JNIEnv* env, jobject holder, jfieldID id, char letter, bool is_static) {
  auto* owner = static_cast<jclass>(holder);
  switch (letter) {
    case 'J':
      return is_static ? env->GetStaticLongField(owner, id) : env->GetLongField(holder, id);
    case 'I':
      return is_static ? env->GetStaticIntField(owner, id) : env->GetIntField(holder, id);
    case 'S':
      return is_static ? env->GetStaticShortField(owner, id) : env->GetShortField(holder, id);
    default:
      return is_static ? env->GetStaticByteField(owner, id) : env->GetByteField(holder, id);
  }
}

ObjectLayout layout_of(JNIEnv* env, jobject object) {
  ObjectLayout layout;
  for (LocalReference type(env, env->GetObjectClass(object)); !env->IsSameObject(type.get(), jdk::classes.object);
       type = LocalReference(env, env->GetSuperclass(type.as_class()))) {
    if (is_jdk_loader(env, jdk::loader_of(env, type.as_class()).get())) {
      layout.extends_jdk = true;
      break;
    }
    for_each_field(type.as_class(), [&](jfieldID field, const char* /*name*/, const char* descriptor, jint modifiers) {
      if ((modifiers & JVM_ACC_STATIC) == 0) {
        layout.fields.push_back({field, descriptor[0]});
      }
    });
  }
  return layout;
}

}  // namespace cheri_jni::agent

#include "jvm/boundary/resources/critical_copies.h"

#include <ranges>
#include <utility>

#include "jvm/boundary/resources/array_transfer.h"
#include "jvm/boundary/resources/paged_array.h"

namespace cheri_jni::boundary {
namespace {

constexpr std::size_t kManyEntries = 32;

jint identity_hash(jobject array) {
  jint hash = 0;
  check_jvmti(jvm.jvmti->GetObjectHashCode(array, &hash));
  return hash;
}

std::shared_ptr<Copy> copy_on_loan(const CriticalCopies::Entry& entry) {
  std::shared_ptr<Copy> copy = entry.held ? entry.held : entry.copy.lock();
  if (copy && !copy->is_on_loan()) {
    copy.reset();
  }
  return copy;
}

void stop_holding(CriticalCopies::Entry& entry) {
  if (entry.held) {
    entry.copy = std::exchange(entry.held, nullptr);
  }
}

}  // namespace

jobject keep_array(JNIEnv* env, Copy& copy, jobject array) {
  if (!copy.has_array) {
    copy.array = GlobalReference(env, array, Strength::kStrong);
    copy.has_array = true;
  }
  return copy.array.get();
}

void write_back_critical(JNIEnv* env, Copy& copy, jobject array) {
  if (copy.paged) {
    copy.paged->write_back(env, copy.memory.bytes);
  } else {
    write_changes(env, static_cast<jarray>(array), copy.element, 0, copy.memory.bytes, copy.original.data());
  }
}

void read_critical_again(JNIEnv* env, Copy& copy, jobject array) {
  if (copy.paged) {
    copy.paged->read_again(env, copy.memory.bytes);
  } else {
    read_changes(env, static_cast<jarray>(array), 0, copy.memory.bytes, copy.original.data());
  }
}

// A library that ends every section with JNI_COMMIT may go through any number of arrays in one call.
[[gnu::noinline]] void CriticalCopies::make_room(JNIEnv* env, std::uint32_t call) {
  std::erase_if(entries_, [](const Entry& entry) { return entry.is_gone(); });
  auto committed = entries_ | std::views::filter([&](const Entry& entry) { return entry.is_committed_by(call); });
  if (std::cmp_greater_equal(std::ranges::distance(committed), kManyEntries)) {
    for (const Entry& entry : committed) {
      if (const std::shared_ptr<Copy> ending = copy_on_loan(entry)) {
        write_back_critical(env, *ending, entry.array);
      }
    }
    end_committed(call);
  }
}

void CriticalCopies::add(JNIEnv* env, std::shared_ptr<Copy> copy, InstanceResources& owner, jobject array,
                         std::uint32_t call) {
  if (entries_.size() >= kManyEntries) {
    make_room(env, call);
  }
  Entry& entry = entries_.emplace_back(std::weak_ptr<Copy>(), &owner, array, copy->memory.bytes.size(), call);
  if (copy->is_reusable) {
    entry.held = std::move(copy);
  } else {
    entry.copy = copy;
  }
}

std::shared_ptr<Copy> CriticalCopies::take_if_just_opened(const InstanceResources& owner, jobject array) {
  for (Entry& entry : entries_) {
    if (entry.array == array && entry.owner == &owner && entry.held && entry.sections.open == 1 &&
        entry.held->is_on_loan() && !entry.held->has_array) {
      std::shared_ptr<Copy> copy = std::move(entry.held);
      remove(entry);
      return copy;
    }
  }
  return nullptr;
}

// A library may open every row of a large matrix, so a long list is searched by hash code.
CriticalCopies::Found CriticalCopies::find(JNIEnv* env, const InstanceResources& owner, jobject array,
                                           std::optional<std::size_t> size) {
  for (Entry& entry : entries_) {
    if (std::shared_ptr<Copy> copy = entry.array == array && entry.owner == &owner ? copy_on_loan(entry) : nullptr) {
      return {&entry, std::move(copy)};
    }
  }
  const std::optional<jint> hash =
      entries_.size() >= kManyEntries && array != nullptr ? std::optional(identity_hash(array)) : std::nullopt;
  for (Entry& entry : entries_) {
    if (entry.owner != &owner || entry.size != size.value_or(entry.size) ||
        (hash && entry.hash && hash != entry.hash)) {
      continue;
    }
    std::shared_ptr<Copy> copy = copy_on_loan(entry);
    if (copy && hash && !entry.hash) {
      entry.hash = identity_hash(entry.array);
    }
    if (copy && env->IsSameObject(entry.array, array)) {
      return {&entry, std::move(copy)};
    }
  }
  return {};
}

CriticalCopies::Found CriticalCopies::find(const InstanceResources& owner, Word pointer) {
  for (Entry& entry : entries_) {
    std::shared_ptr<Copy> copy = entry.owner == &owner ? copy_on_loan(entry) : nullptr;
    if (copy && copy->memory.pointer == pointer) {
      return {&entry, std::move(copy)};
    }
  }
  return {};
}

// `env` is null on a thread of the sandbox's that has detached.
void CriticalCopies::send_to_java(JNIEnv* env) noexcept {
  for (Entry& entry : entries_) {
    stop_holding(entry);
    const std::shared_ptr<Copy> copy = std::exchange(entry.is_in_use, false) ? copy_on_loan(entry) : nullptr;
    if (copy && env != nullptr && !entry.owner->instance.has_ended()) {
      try {
        const ExceptionSetAside set_aside(env);
        write_back_critical(env, *copy, entry.array);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the release sends the changes, or faults.
      }
    }
  }
}

void CriticalCopies::fetch_from_java(JNIEnv* env, const InstanceResources& owner) {
  std::erase_if(entries_, [](const Entry& entry) { return !copy_on_loan(entry); });
  for (Entry& entry : entries_) {
    if (entry.owner != &owner || env == nullptr || std::exchange(entry.is_in_use, true)) {
      continue;
    }
    if (const std::shared_ptr<Copy> copy = copy_on_loan(entry)) {
      const ExceptionSetAside set_aside(env);
      read_critical_again(env, *copy, entry.array);
    }
  }
}

// Their changes have been sent.
void CriticalCopies::end_committed(std::uint32_t call) noexcept {
  std::erase_if(entries_, [&](const Entry& entry) {
    if (!entry.is_committed_by(call)) {
      return entry.is_gone();
    }
    if (const std::shared_ptr<Copy> copy = copy_on_loan(entry)) {
      entry.owner->table().end_copy(*copy, thread_);
    }
    return true;
  });
}

void CriticalCopies::before_deleting(JNIEnv* env, jobject local) {
  for (Entry& entry : entries_) {
    if (const std::shared_ptr<Copy> copy = entry.array == local ? copy_on_loan(entry) : nullptr) {
      entry.array = keep_array(env, *copy, local);
    }
  }
}

void CriticalCopies::leave(JNIEnv* env, std::uint32_t call) noexcept {
  end_committed(call);
  for (Entry& entry : entries_) {
    stop_holding(entry);
    if (const std::shared_ptr<Copy> copy = entry.call >= call ? copy_on_loan(entry) : nullptr) {
      try {
        entry.array = keep_array(env, *copy, entry.array);
      } catch (const std::exception&) {  // With no room for the reference, the loan just ends.
        entry.owner->table().end_copy(*copy, thread_);
      }
    }
    entry.call = entry.call >= call ? 0 : entry.call;
    entry.is_in_use = false;
  }
}

}  // namespace cheri_jni::boundary

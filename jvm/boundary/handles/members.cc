#include "jvm/boundary/handles/members.h"

#include <algorithm>
#include <mutex>

#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/abi/method_id.h"

namespace cheri_jni::boundary {
namespace {

// An ID is [tag:8][random:28][index:20][hint:8], and the hint ends in HandleKind::kMember.
constexpr unsigned kIndexShift = 8;
constexpr unsigned kRandomShift = 28;
static_assert(kind_of(CHERI_JNI_HINT_PRESENT) == HandleKind::kMember);

Word hint_for(const Declaration& declaration) {
  if (declaration.is_method()) {
    const std::vector<std::string_view> parameters = parse_method_descriptor(declaration.descriptor).parameters;
    if (parameters.size() <= CHERI_JNI_MAXIMUM_HINTED &&
        std::none_of(parameters.begin(), parameters.end(), [](auto each) { return is_floating(type_of(each)); })) {
      return parameters.size() << CHERI_JNI_HINT_SHIFT | CHERI_JNI_HINT_PRESENT;
    }
  }
  return static_cast<Word>(HandleKind::kMember);
}

}  // namespace

Member::Member(const Declaration& declared, Word id)
    : declaration(declared),
      handle(id),
      type(declared.is_field() ? declared.descriptor : parse_method_descriptor(declared.descriptor).result) {
  if (declared.is_method()) {
    for (const std::string_view parameter : parse_method_descriptor(declared.descriptor).parameters) {
      parameters.emplace_back(parameter);
    }
  }
}

Member& Members::intern(const Declaration& declaration) {
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = by_declaration_.find(&declaration); found != by_declaration_.end()) {
      return *found->second;
    }
  }
  const std::lock_guard lock(mutex_);
  const std::size_t index = next_index_;
  if (index == kChunkSize * kChunkSize) {
    fail(Reason::kLimitExceeded, "the sandbox has looked up ", index, " different members, which is the most it can");
  }
  if (index / kChunkSize == chunks_.size()) {
    directory_[index / kChunkSize] = chunks_.emplace_back(std::make_unique<Chunk>()).get();
  }
  const Word id = kHandleTagBits | (random_word() << kRandomShift & kHandlePayloadMask) | index << kIndexShift |
                  hint_for(declaration);
  const auto [entry, is_new] = by_declaration_.try_emplace(&declaration, std::make_unique<Member>(declaration, id));
  if (is_new) {
    (*chunks_[index / kChunkSize])[index % kChunkSize] = entry->second.get();
    ++next_index_;
  }
  return *entry->second;
}

void Members::forget(const ClassSet& unloaded, std::vector<std::unique_ptr<Member>>& forgotten) {
  const std::lock_guard lock(mutex_);
  for (auto entry = by_declaration_.begin(); entry != by_declaration_.end();) {
    if (unloaded.contains(entry->first->owner)) {
      const std::size_t index = entry->second->handle >> kIndexShift;
      (*chunks_[index / kChunkSize % kChunkSize])[index % kChunkSize] = nullptr;
      forgotten.push_back(std::move(entry->second));
      entry = by_declaration_.erase(entry);
    } else {
      ++entry;
    }
  }
}

Member& Members::find(Word id, const char* expected) const {
  const std::size_t index = id >> kIndexShift;
  const Chunk* chunk = directory_[index / kChunkSize % kChunkSize];
  Member* member = chunk == nullptr ? nullptr : (*chunk)[index % kChunkSize].load();
  if (member != nullptr && member->handle == id) [[likely]] {
    return *member;
  }
  if (id == 0) {
    fail(Reason::kNullPointer, "the ", expected, " ID is null");
  }
  if (has_handle_tag(id) && kind_of(id) != HandleKind::kMember) {
    fail(Reason::kInvalidHandle, "a reference was given in place of a ", expected, " ID");
  }
  fail(Reason::kInvalidHandle, hexadecimal(id), " is not a ", expected,
       " ID that this sandbox was given, or its class has been unloaded");
}

}  // namespace cheri_jni::boundary

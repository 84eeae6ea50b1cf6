#include "jvm/boundary/resources/exports.h"

#include <algorithm>
#include <span>

#include "jvm/boundary/handles/handle.h"
#include "jvm/jdk/classes.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {
namespace {

// A token is a long[] with these elements. No sandbox can reach one: attachments are private to the JDK.
struct TokenContents {
  jlong mark;
  jlong identity;
  jlong displacement;  // The sandbox's pointer, less the host's address.
};
constexpr jsize kTokenLength = sizeof(TokenContents) / sizeof(jlong);

jlong token_mark() {
  static const auto mark = static_cast<jlong>(random_word());
  return mark;
}

LocalReference make_token(JNIEnv* env, std::uint64_t identity, Word displacement) {
  LocalReference token(env, env->NewLongArray(kTokenLength));
  if (!token) {
    throw JavaThrew{};
  }
  const jlong contents[] = {token_mark(), static_cast<jlong>(identity), static_cast<jlong>(displacement)};
  env->SetLongArrayRegion(static_cast<jlongArray>(token.get()), 0, kTokenLength, contents);
  return token;
}

struct AllExports {
  std::mutex mutex;
  std::vector<std::shared_ptr<Exports>> list;
};

AllExports& all_exports() {
  static auto* const all = new AllExports;
  return *all;
}

std::atomic<std::uint64_t> last_export_identity = 0;

// Of all Exports, and the least that it has been since it last caused a collection.
std::atomic<std::uint64_t> abandoned_bytes = 0;
std::atomic<std::uint64_t> least_abandoned_bytes = 0;

// An empty buffer's address, unless it is given one. Libraries use such buffers to carry pointers.
std::byte nothing_exported;

}  // namespace

Exports::Exports(std::uint64_t limit) : identity_(++last_export_identity), limit_(limit) {}

void Exports::abandon(const Instance& instance) {
  delete lasting_.exchange(nullptr);
  const std::uint64_t ended = identity_.exchange(++last_export_identity);
  if (largest_ == 0) {
    return;
  }
  const std::uint64_t bytes = std::max<std::uint64_t>(instance.usage().memory, largest_.exchange(0));
  const auto for_each_ended = [&](const auto& action) {
    for (Shard& shard : shards_) {
      const std::lock_guard lock(shard.mutex);
      const auto is_older = [&](const Export& each) { return each.identity != ended; };
      std::for_each(std::ranges::partition_point(shard.exports, is_older), shard.exports.end(), action);
    }
  };
  std::uint64_t count = 0;
  for_each_ended([&](const Export& /*each*/) { ++count; });
  for_each_ended([&](Export& each) {
    each.abandoned_bytes = bytes / count;
    abandoned_bytes += each.abandoned_bytes;
  });
}

void Exports::note_export(JNIEnv* env, std::size_t size) {
  constexpr std::uint64_t kMuchMemory = 256 << 20;
  if (const std::uint64_t now = abandoned_bytes; now < least_abandoned_bytes) {
    least_abandoned_bytes = now;
  } else if (now - least_abandoned_bytes >= kMuchMemory) {
    least_abandoned_bytes = now;
    jvm.jvmti->ForceGarbageCollection();
    collect_all(env);
    least_abandoned_bytes = abandoned_bytes.load();
  }
  if (size > largest_) {
    largest_ = size;
  }
}

LocalReference Exports::wrap(JNIEnv* env, const SharedMemory& memory, bool is_lasting) {
  note_export(env, memory.bytes.size());
  std::byte* address = memory.bytes.unchecked().data() != nullptr ? memory.bytes.unchecked().data() : &nothing_exported;
  const Word displacement = memory.pointer - reinterpret_cast<Word>(address);
  const Lasting* lasting = lasting_;
  LocalReference token;
  if (memory.bytes.empty()) {
    token = make_token(env, identity_, displacement);
  } else if (lasting == nullptr || memory.keep_alive || displacement != lasting->displacement) {
    const std::shared_ptr<void>& keep_alive =
        memory.keep_alive || lasting == nullptr ? memory.keep_alive : lasting->keep_alive;
    token = token_for(env, displacement, keep_alive);
    if (is_lasting && lasting == nullptr && displacement == 0) {
      const auto* made = new Lasting{{env, token.get(), Strength::kStrong}, displacement, keep_alive};
      if (const Lasting* none = nullptr; !lasting_.compare_exchange_strong(none, made)) {
        delete made;
      }
    }
  }
  LocalReference buffer = jdk::DirectBuffer::make(env, address, static_cast<jint>(memory.bytes.size()),
                                                  token ? token.get() : lasting->token.get());
  if (buffer_class_ == nullptr) [[unlikely]] {
    buffer_class_ = &JavaClass::of(env, jdk::load_class(env, nullptr, "java.nio.ByteBuffer").as_class());
  }
  if (!memory.writable) {
    const LocalReference type(env, env->GetObjectClass(buffer.get()));
    jmethodID restrict = env->GetMethodID(type.as_class(), "asReadOnlyBuffer", "()Ljava/nio/ByteBuffer;");
    check_exception(env);
    buffer = LocalReference(env, env->CallObjectMethod(buffer.get(), restrict));
    check_exception(env);
  }
  return buffer;
}

Exports::Shard& Exports::shard_for(const void* memory) {
  constexpr Word kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
  return shards_[(reinterpret_cast<Word>(memory) * kGoldenRatio >> 32) % shards_.size()];
}

// A library that wraps the same few blocks again and again gets by with one token for each.
LocalReference Exports::token_for(JNIEnv* env, Word displacement, std::shared_ptr<void> keep_alive) {
  constexpr std::size_t kRecent = 16;
  Shard& shard = shard_for(keep_alive.get());
  {
    const std::lock_guard lock(shard.mutex);
    for (const Export& recent : std::span(shard.exports).last(std::min(kRecent, shard.exports.size()))) {
      if (recent.identity == identity_ && recent.displacement == displacement &&
          !recent.keep_alive.owner_before(keep_alive) && !keep_alive.owner_before(recent.keep_alive)) {
        if (LocalReference token{env, env->NewLocalRef(recent.token.get())}) {
          return token;
        }
      }
    }
  }
  make_room(env);
  is_listed_.run([this] {
    const std::lock_guard lock(all_exports().mutex);
    all_exports().list.push_back(shared_from_this());
  });
  LocalReference token = make_token(env, identity_, displacement);
  Export made{GlobalReference(env, token.get(), Strength::kWeak), identity_, displacement, std::move(keep_alive)};
  const std::lock_guard lock(shard.mutex);
  shard.exports.push_back(std::move(made));
  ++size_;
  return token;
}

void Exports::make_room(JNIEnv* env) {
  constexpr std::uint64_t kFewExports = 1024;
  if (size_ >= limit_) {
    jvm.jvmti->ForceGarbageCollection();
  }
  if (size_ >= std::min(limit_, kFewExports + 2 * size_after_collecting_)) {
    collect(env);
  }
  if (size_ >= limit_) {
    fail(Reason::kLimitExceeded, "Java holds ", limit_,
         " buffers over the sandbox's memory, which is its limit. To allow more, raise `references` in its policy");
  }
}

std::optional<Exports::Source> Exports::source_of(JNIEnv* env, const jdk::DirectBuffer& buffer) {
  const LocalReference token = buffer.attachment(env);
  auto* array = static_cast<jlongArray>(token.get());
  if (!token || !env->IsInstanceOf(array, jdk::classes.arrays[static_cast<int>(Type::kLong)]) ||
      env->GetArrayLength(array) != kTokenLength) {
    return std::nullopt;
  }
  jlong words[kTokenLength];
  env->GetLongArrayRegion(array, 0, kTokenLength, words);
  const TokenContents contents{words[0], words[1], words[2]};
  if (contents.mark != token_mark()) {
    return std::nullopt;
  }
  return Source{static_cast<std::uint64_t>(contents.identity), buffer.address() + contents.displacement};
}

void Exports::collect(JNIEnv* env) {
  for (Shard& shard : shards_) {
    collect(env, shard);
  }
  size_after_collecting_ = size();
}

void Exports::collect(JNIEnv* env, Shard& shard) {
  std::vector<Export> collected;  // Their memory is let go after the lock.
  const std::lock_guard lock(shard.mutex);
  std::vector<Export> alive;
  alive.reserve(shard.exports.size());  // Nothing may fail once the moving has begun.
  collected.reserve(shard.exports.size());
  for (Export& each : shard.exports) {
    (each.token.is_collected(env) ? collected : alive).push_back(std::move(each));
  }
  shard.exports.swap(alive);
  size_ -= collected.size();
  for (const Export& each : collected) {
    abandoned_bytes -= each.abandoned_bytes;
  }
}

void Exports::collect_all(JNIEnv* env) {
  AllExports& all = all_exports();
  std::vector<std::shared_ptr<Exports>> list;
  {
    const std::lock_guard lock(all.mutex);
    std::erase_if(all.list, [](const auto& each) { return each.use_count() == 1 && each->size() == 0; });
    list = all.list;
  }
  for (const std::shared_ptr<Exports>& each : list) {
    each->collect(env);
  }
}

}  // namespace cheri_jni::boundary

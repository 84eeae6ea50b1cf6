#include "libcheri-jni/binary/process/channel_pool.h"

#include <pthread.h>

#include <unordered_map>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {

// One thread's channels, by their pool's identity. It hangs on a POSIX key rather than in a thread_local object,
// as other destructors may still call a sandbox while the thread ends.
class ChannelPool::ThreadTable {
 public:
  static ThreadTable& own() {
    static const pthread_key_t key = [] {
      pthread_key_t created = 0;
      if (pthread_key_create(&created, [](void* table) { delete static_cast<ThreadTable*>(table); }) != 0) {
        throw SetupError("cannot start a process sandbox: no key for thread-specific data is left");
      }
      return created;
    }();
    auto* table = static_cast<ThreadTable*>(pthread_getspecific(key));
    if (table == nullptr) {
      table = new ThreadTable;
      pthread_setspecific(key, table);
    }
    return *table;
  }

  ~ThreadTable() { close_all(); }

  void close_all() {
    last_identity_ = 0;
    for (const auto& [identity, entry] : std::exchange(entries_, {})) {
      if (const auto channel_pool = entry.channel_pool.lock()) {
        channel_pool->release(*entry.channel, CHERI_JNI_CLOSE_CHANNEL);
      }
    }
  }

  Channel* find(std::uint64_t identity) {
    if (identity != last_identity_) {
      const auto entry = entries_.find(identity);
      if (entry == entries_.end()) {
        return nullptr;
      }
      last_identity_ = identity;
      last_channel_ = entry->second.channel;
    }
    return last_channel_;
  }

  void add(ChannelPool& channel_pool, Channel& channel) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.channel_pool.expired(); });
    entries_[channel_pool.identity_] = {channel_pool.weak_from_this(), &channel};
  }

  void remove(std::uint64_t identity) {
    entries_.erase(identity);
    last_identity_ = 0;
  }

 private:
  struct Entry {
    std::weak_ptr<ChannelPool> channel_pool;
    Channel* channel = nullptr;
  };
  std::unordered_map<std::uint64_t, Entry> entries_;
  std::uint64_t last_identity_ = 0;
  Channel* last_channel_ = nullptr;
};

namespace {

std::atomic<std::uint64_t> pools_made = 0;

Fault no_thread_for_call(std::string_view why) {
  Fault fault(Reason::kLimitExceeded, text("cannot take a call from one more thread: ", why, ". Use fewer threads"));
  fault.spare_instance();
  return fault;
}

}  // namespace

ChannelPool::ChannelPool(std::shared_ptr<SharedRegion> region) : identity_(++pools_made), region_(std::move(region)) {}

void ChannelPool::close_own_channels() { ThreadTable::own().close_all(); }

Channel* ChannelPool::own_channel() const { return ThreadTable::own().find(identity_); }

// With the mutex held, and a number below CHERI_JNI_CHANNELS.
ChannelPool::Line& ChannelPool::line(std::uint32_t number) {
  return lines_.try_emplace(number, region_->shared().channels[number]).first->second;
}

ChannelPool::Line& ChannelPool::line_of(const Channel& channel) {
  return line(static_cast<std::uint32_t>(&channel.shared() - region_->shared().channels));
}

std::uint32_t ChannelPool::take_free_line() {
  for (std::uint32_t number = CHERI_JNI_CONTROL_CHANNEL + 1; number < CHERI_JNI_FIRST_LIBRARY_CHANNEL; ++number) {
    Line& candidate = line(number);
    // The thread that served a closed channel gives the turn back as the last thing that it does there.
    if (!candidate.is_taken && candidate.channel.has_turn()) {
      candidate.is_taken = true;
      return number;
    }
  }
  throw no_thread_for_call(text(CHERI_JNI_FIRST_LIBRARY_CHANNEL - 1, " other live threads have called the instance"));
}

Channel& ChannelPool::connect(const std::function<int(Channel&, std::uint32_t)>& open) {
  const std::lock_guard control_lock(control_mutex_);
  std::unique_lock lock(mutex_);
  const std::uint32_t number = take_free_line();
  Channel& channel = line(number).channel;
  Channel& control = line(CHERI_JNI_CONTROL_CHANNEL).channel;
  lock.unlock();
  if (const int error = open(control, number); error != 0) {
    lock.lock();
    line(number).is_taken = false;
    Fault fault = no_thread_for_call(text("the process cannot start one for it (", error_text(error), ")"));
    fault.mark_as_shortage();
    throw Fault(fault);
  }
  bind_own_thread(channel);
  return channel;
}

Channel& ChannelPool::accept(std::uint32_t hostile_number) {
  const std::lock_guard lock(mutex_);
  if (hostile_number < CHERI_JNI_FIRST_LIBRARY_CHANNEL || hostile_number >= CHERI_JNI_CHANNELS ||
      std::exchange(line(hostile_number).is_taken, true)) {
    throw broken_protocol("it announced a channel that is not free");
  }
  return line(hostile_number).channel;
}

void ChannelPool::bind_own_thread(Channel& channel) { ThreadTable::own().add(*this, channel); }

void ChannelPool::unbind_own_thread() { ThreadTable::own().remove(identity_); }

// Under the mutex, as the sandbox may announce the channel again as soon as it has the message.
void ChannelPool::release(Channel& channel, cheri_jni_message last) {
  const std::lock_guard lock(mutex_);
  if (region_ != nullptr) {
    channel.send(last, {});
    line_of(channel).is_taken = false;
  }
}

Channel* ChannelPool::find_by_thread(pid_t thread) {
  const std::lock_guard lock(mutex_);
  for (auto& [number, candidate] : lines_) {
    if (candidate.is_taken && read_once(candidate.channel.shared().thread) == static_cast<std::uint32_t>(thread)) {
      return &candidate.channel;
    }
  }
  return nullptr;
}

void ChannelPool::interrupt_all() {
  const std::lock_guard lock(mutex_);
  for (auto& [number, each] : lines_) {
    each.channel.interrupt();
  }
}

void ChannelPool::disconnect() {
  const std::lock_guard lock(mutex_);
  region_.reset();
}

}  // namespace cheri_jni::binary::process

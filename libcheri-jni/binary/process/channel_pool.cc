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
    for (const auto& [identity, binding] : std::exchange(bindings_, {})) {
      if (const auto pool = binding.pool.lock()) {
        pool->release(*binding.channel, CHERI_JNI_CLOSE_CHANNEL);
      }
    }
  }

  Channel* find(std::uint64_t identity) {
    if (identity != last_identity_) {
      const auto binding = bindings_.find(identity);
      if (binding == bindings_.end()) {
        return nullptr;
      }
      last_identity_ = identity;
      last_channel_ = binding->second.channel;
    }
    return last_channel_;
  }

  void add(ChannelPool& pool, Channel& channel) {
    std::erase_if(bindings_, [](const auto& binding) { return binding.second.pool.expired(); });
    bindings_[pool.identity_] = {pool.weak_from_this(), &channel};
  }

  void remove(std::uint64_t identity) {
    bindings_.erase(identity);
    last_identity_ = 0;
  }

 private:
  struct Binding {
    std::weak_ptr<ChannelPool> pool;
    Channel* channel = nullptr;
  };
  std::unordered_map<std::uint64_t, Binding> bindings_;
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
ChannelPool::Entry& ChannelPool::entry(std::uint32_t number) {
  return entries_.try_emplace(number, number, region_->header(&cheri_jni_shared::channels)[number]).first->second;
}

std::uint32_t ChannelPool::take_free_number() {
  for (std::uint32_t number = CHERI_JNI_CONTROL_CHANNEL + 1; number < CHERI_JNI_FIRST_LIBRARY_CHANNEL; ++number) {
    Entry& candidate = entry(number);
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
  const std::uint32_t number = take_free_number();
  Channel& channel = entry(number).channel;
  Channel& control = entry(CHERI_JNI_CONTROL_CHANNEL).channel;
  lock.unlock();
  if (const int error = open(control, number); error != 0) {
    lock.lock();
    entry(number).is_taken = false;
    Fault fault = no_thread_for_call(text("the process cannot start one for it (", error_text(error), ")"));
    fault.mark_as_shortage();
    throw Fault(fault);
  }
  bind_own_thread(channel);
  return channel;
}

Channel& ChannelPool::accept(GuestInteger<std::uint32_t> announced) {
  const std::lock_guard lock(mutex_);
  const auto number = announced.between(CHERI_JNI_FIRST_LIBRARY_CHANNEL, CHERI_JNI_CHANNELS - 1);
  if (!number || std::exchange(entry(*number).is_taken, true)) {
    throw broken_protocol("it announced a channel that is not free");
  }
  return entry(*number).channel;
}

void ChannelPool::bind_own_thread(Channel& channel) { ThreadTable::own().add(*this, channel); }

void ChannelPool::unbind_own_thread() { ThreadTable::own().remove(identity_); }

// Under the mutex, as the sandbox may announce the channel again as soon as it has the message.
void ChannelPool::release(Channel& channel, cheri_jni_message last) {
  const std::lock_guard lock(mutex_);
  if (region_ != nullptr) {
    channel.send(last, {});
    entry(channel.number()).is_taken = false;
  }
}

Channel* ChannelPool::find_by_thread(pid_t thread) {
  const std::lock_guard lock(mutex_);
  for (auto& [number, candidate] : entries_) {
    if (candidate.is_taken &&
        candidate.channel.shared(&cheri_jni_channel::thread).load() == static_cast<std::uint32_t>(thread)) {
      return &candidate.channel;
    }
  }
  return nullptr;
}

void ChannelPool::interrupt_all() {
  const std::lock_guard lock(mutex_);
  for (auto& [number, each] : entries_) {
    each.channel.interrupt();
  }
}

void ChannelPool::disconnect() {
  const std::lock_guard lock(mutex_);
  region_.reset();
}

}  // namespace cheri_jni::binary::process

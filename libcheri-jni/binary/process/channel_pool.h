// Which thread of the JVM uses which channel of an instance.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "libcheri-jni/binary/process/channel.h"
#include "libcheri-jni/binary/region/shared_region.h"

namespace cheri_jni::binary::process {

// A thread's channel is closed when the thread ends, and the sandbox's thread ends with it. Thread-safe.
class ChannelPool : public std::enable_shared_from_this<ChannelPool> {
 public:
  explicit ChannelPool(std::shared_ptr<SharedRegion> region);

  // With every instance, as when this thread ends. It is in no call.
  static void close_own_channels();

  // Null if this thread has none.
  [[nodiscard]] Channel* own_channel() const;

  // Gives this thread a channel. `open` has the sandbox start a thread for that number, through the control channel,
  // and gives 0 or errno. One such call runs at a time. Throws Fault, which spares the instance if there are too many
  // threads.
  Channel& connect(const std::function<int(Channel& control, std::uint32_t number)>& open);

  // Takes the channel that a library thread has announced. Throws Fault for any other number.
  Channel& accept(GuestInteger<std::uint32_t> announced);
  void bind_own_thread(Channel& channel);
  void unbind_own_thread();

  // Sends the last message on a channel, and frees its number.
  void release(Channel& channel, cheri_jni_message last);

  // The channel whose sandbox thread claims this ID, or null.
  [[nodiscard]] Channel* find_by_thread(pid_t thread);

  void interrupt_all();

  // For good: after this, nothing here touches the region.
  void disconnect();

 private:
  struct Entry {
    Entry(std::uint32_t number, Shared<cheri_jni_channel> shared) : channel(number, shared) {}
    Channel channel;
    bool is_taken = false;
  };
  class ThreadTable;

  Entry& entry(std::uint32_t number);
  std::uint32_t take_free_number();

  const std::uint64_t identity_;  // Unlike the address, never used again.
  std::mutex control_mutex_;
  std::mutex mutex_;
  std::shared_ptr<SharedRegion> region_;
  std::map<std::uint32_t, Entry> entries_;  // Only grows.
};

}  // namespace cheri_jni::binary::process

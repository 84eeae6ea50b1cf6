// The host's side of the protocol against a guest that sends any message and writes anything to the shared file. The
// guest is a script that runs in this process, on the thread that would watch the real one.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/binary/process/calls.h"

namespace cheri_jni::binary::process {
namespace {

constexpr std::size_t kLargestSize = 300'000;
constexpr std::byte kReadOnlyByte{0x55};

void require(bool condition) {
  if (!condition) {
    std::abort();
  }
}

void require_fit_for_log(const Fault& fault) {
  require(std::string_view(fault.what()).find('\n') == std::string_view::npos);
  for (const NativeFrame& frame : fault.frames()) {
    require((frame.function + frame.file).find('\n') == std::string::npos);
  }
}

class ScriptedGuest final : public ChildProcess {
 public:
  ScriptedGuest(FuzzedDataProvider& script, SharedRegion& region)
      : script_(script),
        region_(region),
        shared_(reinterpret_cast<cheri_jni_shared&>(region.header(&cheri_jni_shared::heap_used).unchecked())) {}

  [[nodiscard]] std::uint64_t bytes_in_use() const override { return 0; }
  void command(cheri_jni_command /*command*/) override { is_killed_ = true; }
  void clean_up() override {}

  std::variant<Event, cheri_jni_status> await_event() override {
    while (!is_killed_ && script_.remaining_bytes() != 0) {
      for (const int number : {int{CHERI_JNI_CONTROL_CHANNEL}, 1, int{CHERI_JNI_FIRST_LIBRARY_CHANNEL}}) {
        if (cheri_jni_has_turn(&shared_.channels[number], CHERI_JNI_SANDBOX_TURN)) {
          if (const std::optional<Event> event = take_turn(shared_.channels[number])) {
            return *event;
          }
        }
      }
      sched_yield();
    }
    return cheri_jni_status{CHERI_JNI_KILLED, SIGKILL, {}};
  }

 private:
  unsigned below(unsigned count) { return script_.ConsumeIntegralInRange(0U, count - 1); }

  // Random words would hardly ever name anything.
  Word any_word() {
    switch (below(6)) {
      case 0:
        return below(16);
      case 1:
        return below(kLargestSize);
      case 2:
        return last_result_ + below(kLargestSize) - CHERI_JNI_PAGE;
      case 3:
        return region_.layout().heap + below(1 << 22) + below(2) * CHERI_JNI_SHADOW_SHIFT;
      case 4:
        return region_.layout().heap + region_.layout().heap_size - below(1 << 16);
      default:
        return script_.ConsumeIntegral<Word>();
    }
  }

  void send(cheri_jni_channel& channel, unsigned message, const Words& words, unsigned note = 0) {
    cheri_jni_send(&channel, CHERI_JNI_JVM_TURN, static_cast<std::uint8_t>(message), static_cast<std::uint8_t>(note),
                   words.data());
  }

  void send_host_call(cheri_jni_channel& channel) {
    send(channel, CHERI_JNI_HOST_CALL, {CHERI_JNI_FIRST_EMBEDDER_OPERATION + Word{below(9)}, any_word(), any_word()});
  }

  // Mostly as a real guest would, so that the script gets far.
  void answer(cheri_jni_channel& channel) {
    if (channel.message == CHERI_JNI_CALL || channel.message == CHERI_JNI_RESULT) {
      send_host_call(channel);
    } else if (channel.message == CHERI_JNI_MAP_LOAN) {
      send(channel, CHERI_JNI_RESULT, {region_.layout().heap + (++slots_ << 20)});
    } else {
      send(channel, CHERI_JNI_RESULT, {channel.message == CHERI_JNI_OPEN_CHANNEL ? 0 : channel.words[1]});
    }
  }

  void scribble(void* begin, std::size_t size) {
    const std::size_t offset = below(static_cast<unsigned>(size));
    script_.ConsumeData(static_cast<char*>(begin) + offset, std::min<std::size_t>(below(32), size - offset));
  }

  std::optional<Event> take_turn(cheri_jni_channel& channel) {
    if (channel.message == CHERI_JNI_RESULT && channel.words[0] >= CHERI_JNI_HEAPS) {
      last_result_ = channel.words[0];
    }
    switch (below(24)) {
      case 12:
        send(channel, CHERI_JNI_RESULT, {any_word()});
        break;
      case 13:
        send(channel, CHERI_JNI_ACTIVATE, {any_word(), any_word(), below(4)});
        break;
      case 14:
        send(channel, below(20), {any_word(), any_word(), any_word()}, below(20));
        break;
      case 15:
        __atomic_store_n(&channel.turn, below(6), __ATOMIC_SEQ_CST);
        cheri_jni_wake(&channel);
        break;
      case 16:
        channel.shortcuts.postponed[below(CHERI_JNI_MOST_POSTPONED)] = {
            CHERI_JNI_FIRST_EMBEDDER_OPERATION + Word{below(9)}, {any_word(), any_word()}};
        break;
      case 17:
        scribble(&shared_, offsetof(cheri_jni_shared, stderr_text) + 32);
        break;
      case 18:
        scribble(below(2) == 0 ? &channel.trace : &shared_.trace, 2 * sizeof(cheri_jni_frame));
        break;
      case 19:
        std::memset(&shared_ + 1, static_cast<int>(below(32)), below(2048));  // The pages' states.
        break;
      case 20:
        if (const auto bytes = region_.find(GuestPointer(cheri_jni_heap_address(any_word())), 64)) {
          scribble(bytes->unchecked().data(), bytes->size());
        }
        break;
      case 21:
        send_host_call(shared_.channels[CHERI_JNI_FIRST_LIBRARY_CHANNEL]);
        return Event(CHERI_JNI_FIRST_LIBRARY_CHANNEL);
      case 22:
        return Event(any_word());
      default:
        answer(channel);
    }
    return std::nullopt;
  }

  FuzzedDataProvider& script_;
  SharedRegion& region_;
  cheri_jni_shared& shared_;
  Word last_result_ = 0;
  Word slots_ = 0;
  std::atomic<bool> is_killed_ = false;
};

struct FillingPager final : Pager {
  void fill(std::size_t /*offset*/, SharedBytes to) override { std::ranges::fill(to.unchecked(), std::byte{1}); }
};

// Does all that the JNI functions could do with the words that it gets, and touches all that it is given.
class EagerHost final : public Host, public Owner {
 public:
  ~EagerHost() override {
    require(calls_ == 0 && std::ranges::count(read_only_, kReadOnlyByte) == std::ssize(read_only_));
  }

  Word serve(Guest& guest, Word operation, const HostArguments& arguments) override {
    const GuestPointer pointer(arguments[0]);
    const std::size_t size = arguments[1] % kLargestSize;
    const LoanTerms terms{size, true, "byte", 1};
    switch (operation - CHERI_JNI_FIRST_EMBEDDER_OPERATION) {
      case 0:
        return touch(guest.lend_copy(terms));
      case 1:
        return touch(
            guest.lend_on_demand(terms, [] { return std::make_shared<FillingPager>(); }).value_or(SharedMemory{}));
      case 2:
        return lend(writable_, kLargestSize - size, terms);
      case 3:
        return lend(read_only_, 0, {size % read_only_.size(), false, "byte", 1});
      case 4:
        session->end_loan(arguments[0]);
        session->buffers().lasting().loans().end(size % 2 == 0 ? writable_.data() : nullptr);
        return 0;
      case 5: {
        std::vector<std::byte> bytes(size);
        guest.read(pointer, bytes);
        guest.write(pointer, bytes);
        return 0;
      }
      case 6:
        return guest.read_string(pointer, size).value_or("").size();
      case 7:
        return touch(guest.share(pointer, size));
      default:
        return calls_ < 8 ? call(arguments[0]) : 0;
    }
  }

  Word call(Word argument) { return session->call_function(1, {{argument}, {}, nullptr, 0}, *this).integer; }

  void begin(Guest& /*guest*/) override { ++calls_; }
  void end(Guest& /*guest*/) noexcept override { --calls_; }
  bool is_settled() override { return true; }
  std::optional<Word> prefetch(Word /*operation*/, Word argument) override { return argument; }
  void before_wait(Guest& /*guest*/) override {}
  void after_wait(Guest& /*guest*/) override {}
  bool wants_requests() override { return false; }
  bool permits(const Request& /*request*/) override { return false; }
  void adopt_thread(const std::function<void(Host&)>& serve) override { serve(*this); }
  void report(const Fault& fault) override { require_fit_for_log(fault); }

  std::shared_ptr<Session> session;

 private:
  Word lend(std::span<std::byte> whole, std::size_t offset, const LoanTerms& terms) {
    BorrowedBuffers& buffers = session->buffers();
    const Allocation allocation{whole, true, nullptr, nullptr};
    return buffers.lasting().loans().lend(buffers.holder(), allocation, whole.data() + offset, terms, 100).value_or(0);
  }

  static Word touch(const SharedMemory& memory) {
    std::ranges::fill(memory.bytes.unchecked(), std::byte{2});
    return memory.pointer;
  }

  std::vector<std::byte> writable_ = std::vector<std::byte>(kLargestSize);
  std::vector<std::byte> read_only_ = std::vector(10'000, kReadOnlyByte);
  std::atomic<int> calls_ = 0;
};

void run(FuzzedDataProvider& script) {
  EagerHost host;
  Limits limits;
  limits.memory = 4 << 20;
  const auto start_guest = [&](SharedRegion& region, Descriptor, Approver&) {
    return std::make_unique<ScriptedGuest>(script, region);
  };
  host.session = std::make_shared<Session>(SessionSetup{"fuzzed", limits, std::make_shared<AddressAllocator>()}, host,
                                           start_guest);
  host.session->start_watching();
  for (Word round = 1; !host.session->has_ended(); ++round) {
    try {
      host.call(round % 16);
    } catch (const Fault& fault) {
      require_fit_for_log(fault);
    }
  }
  host.session->shut_down();
}

}  // namespace
}  // namespace cheri_jni::binary::process

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider script(data, size);
  cheri_jni::binary::process::run(script);
  return 0;
}

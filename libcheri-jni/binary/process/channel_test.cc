// The JVM's side against a peer that breaks the protocol.
#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/abi/process_descriptors.h"
#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

using HostilePeer = ProcessTest;

TEST_F(HostilePeer, SendsAMessageOutOfPlace) {
  start("hostile");
  for (const Word message : {Word{0}, Word{CHERI_JNI_CALL}, Word{CHERI_JNI_THREAD_END}, Word{255}}) {
    EXPECT_THAT(fault_in("send_message", message), IsFault(Reason::kCrash, text("message ", message, " is no answer")));
    expect_recovery();
  }
  EXPECT_THAT(fault_in("send_message", CHERI_JNI_HOST_CALL, CHERI_JNI_SYSTEM_CALL),
              IsFault(Reason::kCrash, "no operation 14"));
  expect_recovery();
  EXPECT_THAT(fault_in("send_message", CHERI_JNI_RESULT | 17 << 8), IsFault(Reason::kCrash, "postponed 17 host calls"));
  expect_recovery();
  EXPECT_THAT(fault_in("send_message", CHERI_JNI_RESULT | 1 << 8), IsFault(Reason::kCrash, "no operation 0"));
}

TEST_F(HostilePeer, OverwritesTheTurn) {
  start("hostile");
  EXPECT_THAT(fault_in("overwrite_turn"), IsFault(Reason::kCrash, "it overwrote a channel"));
  expect_recovery();
}

TEST_F(HostilePeer, PutsALoanOutsideItsHeap) {
  start("hostile");
  on_host_call = [](Guest& guest, Word) { return guest.lend_copy(bytes_terms(100)).pointer; };
  for (const Word address : {Word{4096}, -Word{4096}, reinterpret_cast<Word>(this) / 4096 * 4096}) {
    EXPECT_THAT(fault_in("answer_everything_with", address), IsFault(Reason::kCrash, "a loan outside its heap"));
    expect_recovery();
  }
}

TEST_F(HostilePeer, OverlapsItsLoans) {
  start("hostile");
  on_host_call = [&](Guest& guest, Word) -> Word {
    for (int count = 0; count < 2; ++count) {
      guest.lend_on_demand(bytes_terms(200'000), [] { return nullptr; });
    }
    throw Fault(Reason::kAbort, "both were lent");
  };
  const Word address = call("allocate", 1 << 20) / 4096 * 4096 + 8192;
  EXPECT_THAT(fault_in("overlap_loans", address), IsFault(Reason::kCrash, "two loans in one place"));
  expect_recovery();
}

TEST_F(HostilePeer, SharesTheJvmsMemory) {
  start("hostile");
  on_host_call = [](Guest& guest, Word) { return guest.share(GuestPointer(4096), 1).pointer; };
  EXPECT_THAT(fault_in("answer_everything_with", 1), IsFault(Reason::kPermission, "cannot be shared"));
  expect_recovery();
}

TEST_F(HostilePeer, AnnouncesChannelsThatAreNotItsOwn) {
  start("hostile");
  for (const Word number : {2, int{CHERI_JNI_CHANNELS}, -1}) {
    EXPECT_THAT(fault_in("send_event", number, 1), IsFault(Reason::kCrash, "a channel that is not free"));
    expect_recovery();
  }
}

TEST_F(HostilePeer, CannotResizeItsFileOrFindAnothers) {
  start("hostile");
  const std::unique_ptr<Instance> neighbour = std::move(instance);
  restart();
  EXPECT_EQ(call("can_resize_file"), 0U);
  EXPECT_EQ(call("count_descriptors"), Word{CHERI_JNI_FIRST_SENDING_SOCKET + 2});
}

TEST_F(HostilePeer, LeavesNoMarkOnTheLibrarysFile) {
  start("hostile");
  ASSERT_EQ(call("move_in_library_file", 123), 123U);
  restart();
  EXPECT_EQ(call("move_in_library_file", 0), 0U);
}

TEST_F(HostilePeer, HasTheJvmKeepCopiesForIt) {
  start("hostile", "memory = \"8M\"");
  std::vector<std::byte> buffer(12 << 20);
  const Word pointer = lend_buffer(buffer, false);
  // As one request, so that the fork server has no time to count the guest's own copy.
  const auto activate_all = [&] {
    instance->borrowed_buffers()->activate(GuestPointer(pointer), GuestInteger<Word>(buffer.size()),
                                           GuestInteger<Word>(0));
  };
  EXPECT_THAT(fault_of(activate_all), IsFault(Reason::kLimitExceeded, "direct buffers that are in use"));
}

TEST_F(HostilePeer, WritesToAReadOnlyBufferInVain) {
  start("hostile");
  std::array<std::byte, 8> buffer{};
  const Word pointer = lend_buffer(buffer, false);
  call("lift_protection_and_write", pointer);
  EXPECT_EQ(call("peek", pointer), Word{'X'});
  EXPECT_EQ(buffer[0], std::byte{0});
}

TEST_F(HostilePeer, LeavesGarbageAsItsCrashRecord) {
  start("hostile");
  const Fault fault = fault_in("die_with_garbage");
  EXPECT_THAT(fault, IsFault(Reason::kCrash, "signal -5"));
  EXPECT_EQ(fault.frames().size(), std::size_t{CHERI_JNI_TRACE_DEPTH});
  EXPECT_THAT(functions_of(fault), ::testing::Each(::testing::Not(HasSubstr("\n"))));
}

TEST_F(HostilePeer, FillsItsFileDirectly) {
  start("hostile", "memory = \"16M\"");
  EXPECT_THAT(fault_in("fill_file"), IsFault(Reason::kLimitExceeded, "memory limit"));
  expect_recovery();
}

TEST_F(HostilePeer, UndoesWakeUps) {
  start("hostile");
  std::jthread terminator;
  on_host_call = [&](Guest&, Word) {
    terminator = std::jthread([&, caller = gettid()] {
      EXPECT_TRUE(eventually([&] { return is_in_system_call(caller, SYS_futex); }));
      instance->terminate({Reason::kTerminated, "enough"});
    });
    return Word{0};
  };
  EXPECT_THAT(fault_in("keep_turn_asleep"), IsFault(Reason::kTerminated, "enough"));
}

// The host does all that it can with the words that it gets, and touches all that it is given.
TEST_F(HostilePeer, Scribbles) {
  start("hostile");
  std::vector<std::byte> memory(3 * std::size_t{4096}, std::byte{0x55});
  const std::span lent = std::span(memory).subspan(4096, 4096);
  int faults = 0;
  for (Word seed = 1; seed <= 40; ++seed) {
    on_host_call = [&](Guest& guest, Word word) {
      const SharedMemory loan = guest.lend_copy(bytes_terms(word % 20'000));
      std::ranges::fill(loan.bytes.unchecked(), std::byte{1});
      instance->end_loan(loan.pointer);
      end_buffer(lend_buffer(lent));
      std::array<std::byte, 100> bytes{};
      guest.read(GuestPointer(word), bytes);
      guest.write(GuestPointer(word), bytes);
      std::ranges::copy(bytes, guest.share(GuestPointer(word), bytes.size()).bytes.unchecked().begin());
      return Word{guest.read_string(GuestPointer(word), 10'000).has_value()};
    };
    const Word block = call("allocate", 20'000);
    const EntryPoint call_host = entry("call_host");
    const Fault fault = fault_of([&] {
      call("start_scribbling", seed);
      for (;;) {
        instance->call(call_host, {{block}, {}, nullptr, 0}, *this);
      }
    });
    faults += std::string_view(fault.what()).find("SIGKILL") == std::string_view::npos ? 1 : 0;
    EXPECT_EQ(calls_begun, 0);
    expect_recovery();
  }
  EXPECT_GT(faults, 0);
  EXPECT_THAT(std::span(memory).first(4096), ::testing::Each(std::byte{0x55}));
  EXPECT_THAT(std::span(memory).last(4096), ::testing::Each(std::byte{0x55}));
}

}  // namespace
}  // namespace cheri_jni::binary::process

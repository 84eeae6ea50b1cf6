// A started process sandbox: its process and its channels.
#pragma once

#include "libcheri-jni/binary/process/approval_queue.h"
#include "libcheri-jni/binary/process/child_process.h"
#include "libcheri-jni/binary/process/file_service.h"
#include "libcheri-jni/binary/session/binary_session.h"

namespace cheri_jni::binary::process {

// The watcher starts one more thread for each of the library's that calls the JVM. After an ending, the process lives
// for at most half a second.
class Session final : public BinarySession {
 public:
  using StartProcess = std::function<std::unique_ptr<ChildProcess>(SharedRegion&, Descriptor files, Approver&)>;

  // Throws SetupError.
  Session(const SessionSetup& setup, Owner& given_owner, const StartProcess& start_process);
  ~Session() override;

  abi::Result call_function(Word function, const abi::Arguments& arguments, Host& host) override;

  // Once it has ended: where the sandbox's thread for this channel was, if the process was asked and has said.
  std::vector<NativeFrame> await_frames(Channel& channel);

  // So that getpid needs the supervisor only then.
  void tell_whether_application_asks(bool asks) {
    if (const auto told = region()->header(&cheri_jni_shared::application_asks); told.load() != (asks ? 1U : 0U)) {
      told.store(asks ? 1U : 0U);
    }
  }

  [[nodiscard]] bool has_calls() override { return calls != 0; }
  [[nodiscard]] Usage usage() const override {
    return {.memory = child_->bytes_in_use(), .processor_nanoseconds = child_->processor_nanoseconds()};
  }
  [[nodiscard]] ChannelPool& channels() { return *channels_; }
  [[nodiscard]] ApprovalQueue& approvals() { return approvals_; }

  std::atomic<unsigned> calls = 0;

 private:
  // These two are in calls.cc, as is `call_function`.
  GuestInteger<Word> run_request(cheri_jni_message request, std::string& text, Host* host) override;
  void visit_guest(const std::function<void(BinaryGuest&)>& action) override;

  bool stop(bool wants_traces) override;
  void watch() override;
  void handle_event(ChildProcess::Event event);

  FileService files_;
  const std::shared_ptr<ChannelPool> channels_;
  ApprovalQueue approvals_;
  const std::unique_ptr<ChildProcess> child_;
};

}  // namespace cheri_jni::binary::process

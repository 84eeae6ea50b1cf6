#include "libcheri-jni/binary/process/calls.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <bit>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/binary/process/process_guest.h"
#include "libcheri-jni/binary/session/crash_report.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {
namespace {

class CallInProgress {
 public:
  explicit CallInProgress(Session& session) : session_(session) { ++session.calls; }
  CallInProgress(const CallInProgress&) = delete;
  CallInProgress& operator=(const CallInProgress&) = delete;
  ~CallInProgress() { --session_.calls; }

 private:
  Session& session_;
};

// Ends the session for a fault that this thread met, and adds the sandbox's frames to the fault.
bool end_for(Session& session, Channel* channel, Fault& fault) {
  const bool is_unseen = session.end_for(fault, channel != nullptr);
  if (channel != nullptr && fault.frames().empty()) {
    fault.set_frames(session.await_frames(*channel));
  }
  return is_unseen;
}

// The sandbox's thread gets this one's name, which the library would see on plain JNI.
int start_sandbox_thread(Session& session, Channel& control, std::uint32_t number) {
  std::array<Word, 2> name{};
  prctl(PR_GET_NAME, name.data());
  return static_cast<int>(ProcessGuest(session, control, nullptr)
                              .ask(CHERI_JNI_OPEN_CHANNEL, {number, name[0], name[1]})
                              .integer(0)
                              .unchecked());
}

Channel& open_channel(Session& session) {
  try {
    Channel& channel = session.channels().connect(std::bind_front(start_sandbox_thread, std::ref(session)));
    channel.shared(&cheri_jni_channel::jvm_thread).store(static_cast<std::uint32_t>(gettid()));
    return channel;
  } catch (const std::exception&) {
    Fault fault = current_fault();
    if (fault.ends_instance()) {
      end_for(session, nullptr, fault);
    }
    throw Fault(fault);
  }
}

// Runs `exchange` with this thread's channel, between the host's `begin` and `end`.
template <typename Exchange>
Message enter(Session& session, Host* host, const Exchange& exchange) {
  Message answer;
  try {
    const CallInProgress call(session);
    session.throw_if_ended();
    Channel* own = session.channels().own_channel();
    Channel& channel = own != nullptr ? *own : open_channel(session);
    ProcessGuest guest(session, channel, host);
    try {
      if (channel.is_approving) {
        throw Fault(Reason::kAccessDenied, "Java called the sandbox while it was deciding on one of its system calls");
      }
      if (host != nullptr) {
        host->begin(guest);
        session.tell_whether_application_asks(host->wants_requests());
      }
      answer = exchange(channel, guest);
    } catch (const std::exception&) {
      Fault fault = current_fault();
      end_for(session, &channel, fault);
      if (host != nullptr) {
        host->end(guest);
      }
      throw Fault(fault);
    }
    if (host != nullptr) {
      host->end(guest);
    }
  } catch (const Fault& fault) {
    if (!fault.ends_instance()) {
      session.throw_if_ended();
    }
    throw;
  }
  session.throw_if_ended();
  return answer;
}

Word check_operation(GuestInteger<Word> claimed) {
  const std::optional<Word> operation = claimed.between(CHERI_JNI_FIRST_EMBEDDER_OPERATION, UINT64_MAX);
  if (!operation) {
    throw broken_protocol(text("there is no operation ", claimed.unchecked()));
  }
  return *operation;
}

// What the sandbox did before it sent `message` takes effect first.
void catch_up(Session& session, Channel& channel, ProcessGuest& guest, Host& host, const Message& message) {
  const std::optional<std::uint8_t> count = message.postponed().between(0, CHERI_JNI_MOST_POSTPONED);
  if (!count) {
    throw broken_protocol(text("it postponed ", message.postponed().unchecked(), " host calls"));
  }
  for (std::size_t i = 0; i < *count; ++i) {
    const auto call = channel.shared(&cheri_jni_channel::shortcuts).member(&cheri_jni_shortcuts::postponed)[i];
    const auto word = [&](std::size_t index) {
      return call.member(&cheri_jni_postponed::arguments)[index].load().unchecked();  // The host checks these.
    };
    host.serve_postponed(guest, check_operation(call.member(&cheri_jni_postponed::operation).load()),
                         {word(0), word(1), word(2), word(3)});
    session.throw_if_ended();
  }
  session.buffers().sync_to_host();
}

// Where the thread is settled, the answer says so and adds `permission`.
void serve_host_call(Session& session, Channel& channel, ProcessGuest& guest, Host& host, const Message& call,
                     unsigned permission) {
  catch_up(session, channel, guest, host, call);
  const auto word = [&](std::size_t index) { return call.integer(index).unchecked(); };  // The host checks these.
  const Word result =
      host.serve(guest, check_operation(call.integer(0)), {word(1), word(2), word(3), word(4), word(5)});
  // A nested call that faulted has left the channel in the middle of its own exchange.
  session.throw_if_ended();
  guest.prepare_for_library();
  channel.send(CHERI_JNI_RESULT, {result}, host.is_settled() ? CHERI_JNI_SETTLED | permission : 0);
}

// `message` is the first that came, and becomes the last.
void serve_until_answer(Session& session, Channel& channel, ProcessGuest& guest, Host& host, Message& message) {
  for (; message.kind() == CHERI_JNI_HOST_CALL; message = guest.receive()) {
    serve_host_call(session, channel, guest, host, message, CHERI_JNI_MAY_POSTPONE);
  }
  if (message.kind() != CHERI_JNI_RESULT) {
    throw broken_protocol(text("message ", message.kind().unchecked(), " is no answer"));
  }
  if (message.postponed() != 0 || session.buffers().has_any()) {
    catch_up(session, channel, guest, host, message);
  }
}

// For the requests that run constructors or destructors.
Message run_library(Session& session, Channel& channel, ProcessGuest& guest, Host& host, cheri_jni_message request) {
  guest.prepare_for_library();
  channel.send(request, {});
  Message answer = guest.receive();
  serve_until_answer(session, channel, guest, host, answer);
  return answer;
}

void serve_until_thread_end(Session& session, Channel& channel, ProcessGuest& guest, Host& host) {
  Message message = guest.receive();
  for (; message.kind() == CHERI_JNI_HOST_CALL; message = guest.receive()) {
    // Such a thread may not be heard from again for hours, so it postpones nothing.
    serve_host_call(session, channel, guest, host, message, 0);
  }
  if (message.kind() != CHERI_JNI_THREAD_END) {
    throw broken_protocol(text("a thread of the library sent message ", message.kind().unchecked()));
  }
  session.buffers().sync_to_host();
}

}  // namespace

GuestInteger<Word> Session::run_request(cheri_jni_message request, std::string& text, Host* host) {
  return enter(*this, host,
               [&](Channel& channel, ProcessGuest& guest) {
                 write_text(channel.shared(), text);
                 const Message answer =
                     host != nullptr ? run_library(*this, channel, guest, *host, request) : guest.ask(request, {});
                 text = read_text(channel.shared());
                 return answer;
               })
      .integer(0);
}

void Session::visit_guest(const std::function<void(BinaryGuest&)>& action) {
  throw_if_ended();
  Channel* own = channels().own_channel();
  Channel& channel = own != nullptr ? *own : open_channel(*this);
  if (channel.is_approving) {
    Fault fault(Reason::kAccessDenied, "Java used the sandbox while it was deciding on one of its system calls");
    fault.spare_instance();
    throw Fault(fault);
  }
  ProcessGuest guest(*this, channel, nullptr);
  action(guest);
}

abi::Result Session::call_function(Word function, const abi::Arguments& arguments, Host& host) {
  const Message answer = enter(*this, &host, [&](Channel& channel, ProcessGuest& guest) {
    unsigned note = host.is_settled() ? CHERI_JNI_SETTLED | CHERI_JNI_MAY_POSTPONE : 0;
    if (note != 0 &&
        channel.prefetcher.prefetch(function, arguments, host, channel.shared(&cheri_jni_channel::shortcuts))) {
      note |= CHERI_JNI_PREFETCHED;
    }
    guest.prepare_for_library();
    channel.send(CHERI_JNI_CALL, write_call(channel.shared(), function, arguments), note);
    Message message = guest.receive();
    if (message.kind() == CHERI_JNI_HOST_CALL) {
      channel.prefetcher.learn(function, arguments, message.integer(0).unchecked(), message.integer(1).unchecked());
    }
    serve_until_answer(*this, channel, guest, host, message);
    return message;
  });
  return {answer.integer(0).unchecked(), std::bit_cast<double>(answer.integer(1).unchecked())};
}

void serve_library_thread(Session& session, Channel& channel) {
  const auto fail = [&] {
    Fault fault = current_fault();
    if (end_for(session, &channel, fault)) {
      session.owner().report(fault);
    }
  };
  bool was_served = false;
  try {
    session.channels().bind_own_thread(channel);
    session.owner().adopt_thread([&](Host& host) {
      was_served = true;
      ProcessGuest guest(session, channel, &host);
      try {
        host.begin(guest);
        serve_until_thread_end(session, channel, guest, host);
      } catch (const std::exception&) {
        fail();
      }
      host.end(guest);
    });
  } catch (const std::exception&) {
    if (was_served) {
      fail();
    }
  }
  session.channels().unbind_own_thread();
  if (!session.has_ended()) {
    session.channels().release(channel, was_served ? CHERI_JNI_RESULT : CHERI_JNI_REFUSED);
  }
}

}  // namespace cheri_jni::binary::process

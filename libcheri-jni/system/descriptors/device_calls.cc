#include "libcheri-jni/system/descriptors/device_calls.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/serial.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/blocked_signals.h"

namespace cheri_jni::system_calls {
namespace {

// The kernel's struct termios and termios2, whose header clashes with the C library's.
constexpr std::size_t kSettingsSize = 36;
using WideSettings = std::array<char, 44>;

enum class Effect : std::uint8_t {
  kReports,          // It fills the argument, and changes nothing.
  kChangesTerminal,  // It reads the argument, or takes a number if that has no size.
};

struct DeviceRequest {
  unsigned request;
  Effect effect;
  std::size_t size;
};

using enum Effect;

// None holds a pointer. Not TIOCSTI or TIOCLINUX, which type into a terminal; TIOCSETD, which loads a driver; nor those
// that change which processes a terminal controls or signals.
constexpr auto kDeviceRequests = std::to_array<DeviceRequest>({
    {FIONREAD, kReports, sizeof(int)},
    {FS_IOC_GETFLAGS, kReports, sizeof(int)},
    {FS_IOC_GETVERSION, kReports, sizeof(int)},
    {SIOCATMARK, kReports, sizeof(int)},
    {SIOCOUTQNSD, kReports, sizeof(int)},
    {TCGETS, kReports, kSettingsSize},
    {_IOR('T', 0x2A, WideSettings), kReports, sizeof(WideSettings)},
    {TIOCGEXCL, kReports, sizeof(int)},
    {TIOCGICOUNT, kReports, sizeof(serial_icounter_struct)},
    {TIOCGPGRP, kReports, sizeof(pid_t)},
    {TIOCGPTN, kReports, sizeof(unsigned)},
    {TIOCGSID, kReports, sizeof(pid_t)},
    {TIOCGWINSZ, kReports, sizeof(winsize)},
    {TIOCMGET, kReports, sizeof(int)},
    {TIOCOUTQ, kReports, sizeof(int)},
    {TCFLSH, kChangesTerminal, 0},
    {TCSBRK, kChangesTerminal, 0},
    {TCSETS, kChangesTerminal, kSettingsSize},
    {TCSETSF, kChangesTerminal, kSettingsSize},
    {TCSETSW, kChangesTerminal, kSettingsSize},
    {_IOW('T', 0x2B, WideSettings), kChangesTerminal, sizeof(WideSettings)},
    {_IOW('T', 0x2C, WideSettings), kChangesTerminal, sizeof(WideSettings)},
    {_IOW('T', 0x2D, WideSettings), kChangesTerminal, sizeof(WideSettings)},
    {TCXONC, kChangesTerminal, 0},
    {TIOCCBRK, kChangesTerminal, 0},
    {TIOCEXCL, kChangesTerminal, 0},
    {TIOCMBIC, kChangesTerminal, sizeof(int)},
    {TIOCMBIS, kChangesTerminal, sizeof(int)},
    {TIOCMSET, kChangesTerminal, sizeof(int)},
    {TIOCNXCL, kChangesTerminal, 0},
    {TIOCPKT, kChangesTerminal, sizeof(int)},
    {TIOCSBRK, kChangesTerminal, 0},
    {TIOCSPTLCK, kChangesTerminal, sizeof(int)},
    {TIOCSWINSZ, kChangesTerminal, sizeof(winsize)},
});

// It takes the right to write to the terminal, however that came to be open.
int terminal_to_change(TableCaller& caller, const OpenFile& file) {
  const int terminal = file.underlying();
  require(isatty(terminal) != 0, ENOTTY);
  static_cast<void>(caller.files().policy().permit_opened(caller, terminal, path_of(terminal), O_WRONLY));
  return terminal;
}

int open_other_end(TableCaller& caller, const std::shared_ptr<OpenFile>& master, GuestInteger<int> wanted) {
  const int flags = known_flags(wanted, O_ACCMODE | O_CLOEXEC | O_NONBLOCK);
  const int terminal = terminal_to_change(caller, *master);
  unsigned index = 0;
  checked(ioctl(terminal, TIOCGPTN, &index));
  caller.files().policy().note_own_terminal(index, master);
  return caller.install(Descriptor(checked(ioctl(terminal, TIOCGPTPEER, flags | O_NOCTTY | O_CLOEXEC))), flags);
}

int pass_request(TableCaller& caller, const DeviceRequest& rule, const CallArguments& arguments) {
  const auto file = caller.file_to_inspect(arguments.integer(0));
  // Another driver may give the same number another meaning, and a larger structure.
  const struct stat status = file->status();
  if (S_ISCHR(status.st_mode) && isatty(file->underlying()) == 0) {
    throw CallError{ENOTTY};
  }
  alignas(long) std::array<std::byte, 128> value{};
  const auto used = std::span(value).first(rule.size);
  if (rule.effect == kReports) {
    checked(ioctl(file->underlying(), rule.request, value.data()));
    caller.memory().write(arguments.pointer(2), used);
    if (rule.request == TIOCGPTN) {
      caller.files().policy().note_own_terminal(*reinterpret_cast<const unsigned*>(value.data()), file);
    }
    return 0;
  }
  const int terminal = terminal_to_change(caller, *file);
  if (!used.empty()) {
    caller.memory().read(arguments.pointer(2), used);
  }
  const BlockedSignals blocked_signals;
  return caller.blocking([&] {
    return used.empty() ? ioctl(terminal, rule.request, long{arguments.integer(2).unchecked()})
                        : ioctl(terminal, rule.request, value.data());
  });
}

}  // namespace

std::optional<std::int64_t> serve_device_call(TableCaller& caller, Word number, const CallArguments& arguments) {
  if (number != SYS_ioctl) {
    return std::nullopt;
  }
  const GuestDescriptor descriptor = arguments.integer(0);
  const unsigned request = arguments.integer(1).unchecked();
  if (const auto* rule = std::ranges::find(kDeviceRequests, request, &DeviceRequest::request);
      rule != kDeviceRequests.end()) {
    return pass_request(caller, *rule, arguments);
  }
  const auto file = caller.file(descriptor);
  switch (request) {
    case FIOCLEX:
    case FIONCLEX:
      caller.table().set_close_on_exec(descriptor, request == FIOCLEX);
      return 0;
    case FIONBIO: {
      const int is_on = caller.load<int>(arguments.pointer(2));
      if (!file->is_standard_stream()) {
        return checked(ioctl(file->get(), FIONBIO, &is_on));
      }
      file->set_stream_blocks(is_on == 0);
      return 0;
    }
    case TIOCGPTPEER:
      return open_other_end(caller, file, arguments.integer(2));
    default:
      refuse(text("make system call ioctl with request ", hexadecimal(request)), ENOTTY);
  }
}

}  // namespace cheri_jni::system_calls

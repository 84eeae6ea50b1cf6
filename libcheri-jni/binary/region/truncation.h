// Mappings in the JVM of files that a sandbox can truncate. Java may touch them from code that cannot survive SIGBUS,
// such as the JDK's natives and intrinsics. So on that signal the whole mapping becomes zeros, and the access goes on.
#pragma once

#include <atomic>
#include <csignal>
#include <functional>
#include <memory>
#include <string>

#include "libcheri-jni/binary/region/range_map.h"

namespace cheri_jni::binary {

struct TruncationWatch {
  std::string cause;    // For the log.
  bool is_plain_error;  // On plain JNI, Java could meet this too. So the JVM may turn it into its usual error.
  std::atomic<bool> is_lost = false;
  std::atomic<bool> is_logged = false;
};

// Runs `change`, which maps something in the range, and if it says that it did, has `watch` answer for the range from
// then on. That may be null. Gives what `change` says.
bool change_watched_mapping(Range range, const std::shared_ptr<TruncationWatch>& watch,
                            const std::function<bool()>& change);

// Maps an empty file, for as long as the result lives: at `address`, or anywhere if that is 0. The result points at it,
// and is null if the addresses cannot be had.
std::shared_ptr<std::byte> map_empty_file(Word address, Word size, const std::shared_ptr<TruncationWatch>& watch);

// `offer` gives a signal to the JVM's handler, and says whether that has dealt with it.
void offer_truncations_to(bool (*offer)(siginfo_t& details, ucontext_t& context));

}  // namespace cheri_jni::binary

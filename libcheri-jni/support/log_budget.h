// Which of a sandbox's refusals are worth a line. A sandbox must fill neither the log nor this record.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

namespace cheri_jni {

// Thread-safe.
class LogBudget {
 public:
  static constexpr std::size_t kMostLines = 100;  // For each sandbox.

  enum class Verdict : std::uint8_t { kLog, kSayNoMore, kSkip };

  Verdict admit(std::string_view sandbox, const std::string& line) {
    const std::lock_guard lock(mutex_);
    std::set<std::string>& lines = logged_[std::string(sandbox)];
    if (lines.size() > kMostLines || !lines.insert(line).second) {
      return Verdict::kSkip;
    }
    return lines.size() > kMostLines ? Verdict::kSayNoMore : Verdict::kLog;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::set<std::string>> logged_;
};

}  // namespace cheri_jni

// The system's locales, for the C library of one sandbox class.
#pragma once

#include <array>
#include <atomic>
#include <clocale>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "libcheri-jni/abi/locale.h"
#include "libcheri-jni/guest.h"
#include "libcheri-jni/policy/policy.h"

namespace cheri_jni::capability {

// Thread-safe. It hands out data and formats nothing, so that glibc sees little of what a sandbox chooses.
class Locales {
 public:
  // A library starts in the locale of its environment, as the JVM has set that. A program starts in "C".
  Locales(const Policy& policy, bool is_library);
  Locales(const Locales&) = delete;
  Locales& operator=(const Locales&) = delete;
  ~Locales();

  [[nodiscard]] cheri_jni_encoding first_encoding() const {
    return static_cast<cheri_jni_encoding>(first_[LC_CTYPE] >> CHERI_JNI_ENCODING_SHIFT);
  }

  // Serves CHERI_JNI_LOCALE. Throws Fault.
  Word serve(GuestMemory& memory, const HostArguments& words);

 private:
  static constexpr std::size_t kMostNames = 128;  // glibc never forgets a name that it has looked for.

  struct Locale {
    std::string name;
    locale_t data = nullptr;
  };

  void choose_first();
  std::uint16_t find(const std::string& name);
  [[nodiscard]] const Locale& locale_for(Word locale) const;

  const Policy& policy_;
  std::array<std::uint16_t, CHERI_JNI_LOCALE_CATEGORIES> first_{};
  std::array<Locale, kMostNames> locales_;  // Those below `count_` never change.
  std::atomic<std::size_t> count_ = 1;
  std::mutex mutex_;
  std::map<std::string, std::uint16_t> by_name_;
};

}  // namespace cheri_jni::capability

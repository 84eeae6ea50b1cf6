#include "libcheri-jni/capability/services/locales.h"

#include <langinfo.h>

#include <algorithm>
#include <cstring>
#include <cwchar>
#include <cwctype>

#include "libcheri-jni/capability/services/unsupported.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/environment.h"

namespace cheri_jni::capability {
namespace {

constexpr std::size_t kLongestLocaleName = 64;
constexpr std::size_t kLongestCollated = 16 << 10;  // Some rules take quadratic time, which no timeout can cut short.

constexpr std::array<const char*, CHERI_JNI_LOCALE_CATEGORIES> kCategoryVariables = {
    "LC_CTYPE", "LC_NUMERIC", "LC_TIME",    "LC_COLLATE",   "LC_MONETARY",    "LC_MESSAGES",      "LC_ALL",
    "LC_PAPER", "LC_NAME",    "LC_ADDRESS", "LC_TELEPHONE", "LC_MEASUREMENT", "LC_IDENTIFICATION"};

// glibc would take a name with a slash as a path.
bool is_locale_name(std::string_view name) {
  constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.@-+";
  return !name.empty() && name[0] != '.' && name.size() <= kLongestLocaleName &&
         name.find_first_not_of(kLetters) == std::string_view::npos;
}

cheri_jni_encoding encoding_of(locale_t locale) {
  const std::string_view name = nl_langinfo_l(CODESET, locale);
  if (name == "ANSI_X3.4-1968") {
    return CHERI_JNI_ASCII;
  }
  return name == "UTF-8" ? CHERI_JNI_UTF8 : CHERI_JNI_OTHER_ENCODING;
}

// For other items nl_langinfo gives numbers and tables, which must not be read as text.
std::string item_text(Word item, locale_t locale) {
  const auto is_within = [item](Word first, Word last) { return item >= first && item <= last; };
  if (is_within(__INT_FRAC_DIGITS, __N_SIGN_POSN) || is_within(__INT_P_CS_PRECEDES, __INT_N_SIGN_POSN)) {
    return {*nl_langinfo_l(static_cast<nl_item>(item), locale)};
  }
  const bool is_text = item == CODESET || item == CRNCYSTR || item == ERA || is_within(RADIXCHAR, __GROUPING) ||
                       is_within(ABDAY_1, T_FMT_AMPM) || is_within(ERA_D_FMT, ERA_T_FMT) ||
                       is_within(__ALTMON_1, __ALTMON_12) || is_within(_NL_ABALTMON_1, _NL_ABALTMON_12) ||
                       is_within(__INT_CURR_SYMBOL, __NEGATIVE_SIGN) || is_within(__YESEXPR, __NOSTR);
  return is_text ? nl_langinfo_l(static_cast<nl_item>(item), locale) : "";
}

std::string collation_key(GuestMemory& memory, GuestPointer string, locale_t locale) {
  const std::optional<std::string> source = memory.read_string(string, kLongestCollated);
  if (!source) {
    throw Fault(Reason::kLimitExceeded, text("collated a string of more than ", kLongestCollated,
                                             " bytes. A process sandbox has no such limit."));
  }
  std::string key(strxfrm_l(nullptr, source->c_str(), 0, locale), '\0');
  strxfrm_l(key.data(), source->c_str(), key.size() + 1, locale);
  return key;
}

bool is_in_class(Word subject, locale_t locale) {
#define CHERI_JNI_CLASS_TEST(name) isw##name##_l,
  static constexpr std::array kTests = {CHERI_JNI_CHARACTER_CLASSES(CHERI_JNI_CLASS_TEST)};
#undef CHERI_JNI_CLASS_TEST
  return subject >> 32 < kTests.size() && kTests[subject >> 32](static_cast<wint_t>(subject), locale) != 0;
}

// For the functions that have no form with a locale.
template <typename Function>
auto in_locale(locale_t locale, const Function& function) {
  const locale_t before = uselocale(locale);
  const auto result = function();
  uselocale(before);
  return result;
}

}  // namespace

Locales::Locales(const Policy& policy, bool is_library) : policy_(policy), by_name_{{"C", 0}, {"POSIX", 0}} {
  locales_[0] = {"C", newlocale(LC_ALL_MASK, "C", nullptr)};
  if (is_library) {
    choose_first();
  }
}

Locales::~Locales() {
  for (std::size_t index = 0; index < count_; ++index) {
    freelocale(locales_[index].data);
  }
}

// As setlocale(LC_ALL, ""), which changes nothing unless every category's locale exists.
void Locales::choose_first() {
  system_calls::Environment variables = system_calls::environment_of(policy_);
  for (std::size_t category = 0; category < first_.size(); ++category) {
    for (const char* variable : {"LC_ALL", kCategoryVariables[category], "LANG"}) {
      if (category != LC_ALL && !variables[variable].empty()) {
        first_[category] = find(variables[variable]);
        break;
      }
    }
  }
  if (std::ranges::find(first_, CHERI_JNI_NO_LOCALE) != first_.end()) {
    first_ = {};
  }
}

std::uint16_t Locales::find(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_name_.find(name); found != by_name_.end()) {
    return found->second;
  }
  if (!is_locale_name(name) || by_name_.size() >= kMostNames) {
    if (by_name_.size() >= kMostNames || name.starts_with('/')) {
      log_unsupported(policy_.name, text("use a locale by its path, or look for more than ", kMostNames, " locales"));
    }
    return CHERI_JNI_NO_LOCALE;
  }
  const locale_t data = newlocale(LC_ALL_MASK, name.c_str(), nullptr);
  if (data == nullptr) {
    if (policy_.environment.contains("LOCPATH")) {
      log_unsupported(policy_.name, text("look for the locale ", name, " in another LOCPATH than the JVM's"));
    }
    return by_name_[name] = CHERI_JNI_NO_LOCALE;
  }
  locales_[count_] = {name, data};
  return by_name_[name] = count_++ | encoding_of(data) << CHERI_JNI_ENCODING_SHIFT;
}

const Locales::Locale& Locales::locale_for(Word locale) const {
  const Word number = locale % (1 << CHERI_JNI_ENCODING_SHIFT);
  if (number >= count_) {
    throw Fault(Reason::kUndefinedBehavior, text("asked about locale ", number, ", which it was never given"));
  }
  return locales_[number];
}

Word Locales::serve(GuestMemory& memory, const HostArguments& words) {
  const auto give = [&](std::span<const std::byte> bytes) {
    if (bytes.size() <= words[4]) {
      memory.write(GuestPointer(words[3]), bytes);
    }
    return bytes.size();
  };
  const auto give_text = [&](const std::string& text) {
    return give(std::as_bytes(std::span(text.c_str(), text.size() + 1)));
  };
  const Locale& locale = locale_for(words[1]);
  const Word subject = words[2];
  switch (words[0]) {
    case CHERI_JNI_FIRST_LOCALES:
      return give(std::as_bytes(std::span(first_)));
    case CHERI_JNI_FIND_LOCALE:
      return find(memory.read_string(GuestPointer(subject), kLongestLocaleName).value_or(""));
    case CHERI_JNI_LOCALE_NAME:
      return give_text(locale.name);
    case CHERI_JNI_LOCALE_ITEM:
      return give_text(item_text(subject, locale.data));
    case CHERI_JNI_ERROR_TEXT:
      return give_text(strerror_l(static_cast<int>(subject), locale.data));
    case CHERI_JNI_SIGNAL_TEXT:
      return give_text(in_locale(locale.data, [&] { return strsignal(static_cast<int>(subject)); }));
    case CHERI_JNI_COLLATION_KEY:
      return give_text(collation_key(memory, GuestPointer(subject), locale.data));
    case CHERI_JNI_IS_IN_CLASS:
      return is_in_class(subject, locale.data) ? 1 : 0;
    case CHERI_JNI_TO_UPPER:
      return towupper_l(static_cast<wint_t>(subject), locale.data);
    case CHERI_JNI_TO_LOWER:
      return towlower_l(static_cast<wint_t>(subject), locale.data);
    case CHERI_JNI_COLUMNS:
      return in_locale(locale.data, [&] { return wcwidth(static_cast<wchar_t>(subject)); });
    default:
      throw Fault(Reason::kUndefinedBehavior, text("made query ", words[0], " about a locale, which is unknown"));
  }
}

}  // namespace cheri_jni::capability

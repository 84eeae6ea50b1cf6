#include "jvm/agent/restart/number_names.h"

#include <classfile_constants.h>

#include <algorithm>
#include <cctype>
#include <string>
#include <vector>

#include "jvm/boundary/classes/descriptor.h"

namespace cheri_jni::agent {
namespace {

constexpr std::string_view kIdentifiers = " cookie descriptor fd handle id ident idx index key peer ref slot token ";
constexpr std::string_view kMeasures =
    " adler bound bytes capacity checksum code count counter crc err errno error flags hash height increment "
    "len length level limit max "
    "millis min nanos offset pos position rc result seed size status sum time total version width "
    "getegid geteuid getgid getpid getppid gettid getuid gid pid sizeof strlen sysconf uid ";
constexpr std::string_view kMakers = " add alloc allocate create intern make new register ";
constexpr std::string_view kDestroyers = " dealloc deallocate destroy dispose finalize free ";
constexpr std::string_view kReleases =
    " clean cleanup clear close del delete deregister discard done drop empty end erase evict finish pop put recycle "
    "release remove reset shutdown stop unref unregister ";
constexpr std::string_view kOpeners = " acquire begin claim obtain open reserve start take ";
constexpr std::string_view kReaders = " get has is peek read ";
constexpr std::string_view kFailures = " err errno error strerror ";

// Words end at a capital, or at anything but a letter.
bool has_word(std::string_view name, std::string_view words) {
  std::string word = " ";
  for (std::size_t at = 0; at <= name.size(); ++at) {
    const unsigned char letter = at < name.size() ? name[at] : '_';
    if (!std::isalpha(letter) ||
        (std::isupper(letter) && at != 0 && std::islower(static_cast<unsigned char>(name[at - 1])))) {
      if (words.find(word + ' ') != std::string_view::npos) {
        return true;
      }
      word = " ";
    }
    if (std::isalpha(letter)) {
      word += static_cast<char>(std::tolower(letter));
    }
  }
  return false;
}

}  // namespace

bool names_identifier(std::string_view name) { return has_word(name, kIdentifiers); }

bool names_measure(std::string_view name) { return has_word(name, kMeasures); }

bool names_maker(std::string_view name, std::string_view descriptor) {
  const bool is_sum = name == "add" && (descriptor == "(II)I" || descriptor == "(JJ)J");
  return !is_sum && (has_word(name, kMakers) || names_identifier(name));
}

bool may_fill_array(std::string_view name, std::string_view descriptor) {
  const std::string_view parameters = descriptor.substr(0, descriptor.find(')'));
  return (parameters.ends_with("[I") || parameters.ends_with("[J")) && !parameters.ends_with("[[I") &&
         !parameters.ends_with("[[J") && names_maker(name, descriptor);
}

// Not "delete" or "release", which may also remove a record or let go of a lock.
bool names_destroyer(std::string_view name) { return has_word(name, kDestroyers); }

bool names_release(std::string_view name) { return names_destroyer(name) || has_word(name, kReleases); }

bool names_lookup(std::string_view name) { return names_identifier(name) || has_word(name, " intern "); }

bool has_nothing_to_keep(const ClassMember& method) {
  return method.is(JVM_ACC_STATIC) && method.descriptor.starts_with("()") && !has_word(method.name, kOpeners);
}

bool names_reader(std::string_view name) { return has_word(name, kReaders); }

bool explains_failure(const ClassMember& method) { return has_word(method.name, kFailures); }

bool follows_data(const ClassMember& method, int parameter) {
  const std::vector<std::string_view> types = boundary::parse_method_descriptor(method.descriptor).parameters;
  return std::any_of(types.begin(), types.begin() + parameter, [](std::string_view type) {
    return type.starts_with('[') || type.ends_with("Buffer;") || type.ends_with("Pointer;") ||
           type == "Ljava/lang/Object;";
  });
}

}  // namespace cheri_jni::agent

#include "jvm/launcher/archives.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>

#include "jvm/launcher/translation.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::launcher {
namespace {

constexpr std::string_view kAtExit = "-XX:ArchiveClassesAtExit=";
constexpr std::string_view kAutomatic = "-XX:+AutoCreateSharedArchive";
constexpr std::string_view kArchive = "-XX:SharedArchiveFile=";

// What follows the prefix in the last option that has it.
std::optional<std::string> last_value(const Words& options, std::string_view prefix) {
  std::optional<std::string> value;
  for (const std::string& option : options) {
    value = option.starts_with(prefix) ? option.substr(prefix.size()) : value;
  }
  return value;
}

// The JVM lists the classes that it loads, and the agent has them archived at the exit: see jdk/class_archives.h.
Words options_for_agent(const Words& options, const std::string& archive) {
  Words added = {"-Dorg.cherijni.archive=" + archive};
  if (!last_value(options, "-XX:DumpLoadedClassList=")) {
    const int list = memfd_create("java-classes", 0);
    if (list < 0) {
      throw SetupError(text("cannot keep a list of classes for ", archive, ": ", error_text(errno)));
    }
    added.push_back(text("-XX:DumpLoadedClassList=/proc/self/fd/", list));
  }
  return added;
}

}  // namespace

bool archives_classes(const std::string& option) {
  return option.starts_with(kAtExit) || option == kAutomatic || option == "-XX:+RecordDynamicDumpInfo";
}

Replacement archiving_with_agent(const Words& options) {
  Replacement change;
  const auto remove_if = [&](const auto& test) {
    std::ranges::copy_if(options, std::back_inserter(change.removed), test);
  };
  const std::optional<std::string> sharing = last_value(options, "-Xshare:");
  std::optional<std::string> archive = last_value(options, kAtExit);
  if (!archive && sharing != "off" && last_value(options, kAutomatic)) {
    archive = last_value(options, kArchive);
  }
  if (sharing == "dump") {
    remove_if(is_flag);  // That runs none of the application.
  } else if (last_value(options, "-XX:AOTCacheOutput=") || last_value(options, "-XX:AOTMode=") == "create") {
    change.added = {"-XX:-AOTClassLinking"};
  } else if (archive) {
    // A JVM whose archive is missing would do without the JDK's own as well.
    const bool is_new = access(archive->c_str(), F_OK) != 0;
    remove_if([&](const std::string& option) {
      return option.starts_with(kAtExit) || option == kAutomatic || (is_new && option == text(kArchive, *archive));
    });
    change.added = options_for_agent(options, *archive);
  }
  return change;
}

}  // namespace cheri_jni::launcher

#include "jvm/launcher/translation.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::launcher {
namespace {

constexpr std::string_view kFlag = "-Xsandbox-jni";
constexpr std::string_view kOptionsFile = "-XX:VMOptionsFile=";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Options of `java` whose value is the next argument, which must not be taken for the main class.
constexpr auto kOptionsWithValue = std::to_array<std::string_view>(
    {"-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--add-modules",
     "--enable-native-access", "--limit-modules", "--add-exports", "--add-opens", "--add-reads", "--patch-module", "-d",
     "--describe-module", "--source"});

// Under -XX:+IgnoreUnrecognizedVMOptions, the JVM would pass over these without a word.
bool resembles_flag(std::string_view option) {
  const bool is_hotspots = option.starts_with("-XX:");
  option.remove_prefix(is_hotspots ? 4 : 0);
  std::string name;
  for (const unsigned char character : option.substr(0, option.find_first_of(":="))) {
    name += std::isalpha(character) != 0 ? text(static_cast<char>(std::tolower(character))) : "";
  }
  if (is_hotspots) {
    return name.find("sandboxjni") != std::string::npos;
  }
  return !option.starts_with("-D") && (name.find("sandbox") != std::string::npos || name.ends_with("jni"));
}

struct OptionFile {
  std::string contents;
  bool can_be_reread;  // A pipe cannot.
};

// Nothing if it cannot be opened, which the JDK then reports.
std::optional<OptionFile> read_option_file(const std::string& path) {
  static std::map<std::string, OptionFile> known;  // For a second translation.
  if (const auto found = known.find(path); found != known.end()) {
    return found->second;
  }
  std::error_code error;
  const std::ifstream file(path);
  if (!file.is_open() || std::filesystem::is_directory(path, error)) {
    return std::nullopt;
  }
  std::ostringstream stream;
  stream << file.rdbuf();
  std::string contents = std::move(stream).str();
  contents.erase(0, contents.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  return known[path] = {std::move(contents), std::filesystem::is_regular_file(path, error)};
}

// An @file may hold more than a command line can, and what `ps` should not show. So its translation is a file too.
std::string as_argument_file(const Words& words) {
  const int descriptor = memfd_create("java-arguments", 0);
  const std::string path = text("/proc/self/fd/", descriptor);
  if (descriptor < 0 || !(std::ofstream(path) << join_argument_file(words) << std::flush)) {
    throw SetupError(text("cannot pass on the contents of an @file: ", error_text(errno)));
  }
  return '@' + path;
}

// One place that options come from: the command line or a variable, with the files that it names.
class Source {
 public:
  Source(std::string name, const std::string& agent, const Words& removed)
      : name_(std::move(name)), agent_(agent), removed_(removed) {}

  // Adds the translation of an option of the JVM to `out`. The source's flags become one, where the first stood.
  void add_option(const std::string& option, Words& out) {
    if (!option.starts_with(kOptionsFile) || !add_options_file(option.substr(kOptionsFile.size()), out)) {
      add_single_option(option, out);
    }
  }

  void refuse_if_like_flag(const std::string& word, std::string_view fault) const {
    if (resembles_flag(word)) {
      throw SetupError(printable(text('"', word, "\" in ", name_, ' ', fault)));
    }
  }

  void note_change() { ++changes_; }
  [[nodiscard]] int changes() const { return changes_; }
  [[nodiscard]] const Words& options() const { return options_; }

 private:
  [[nodiscard]] bool is_removed(const std::string& option) const { return std::ranges::count(removed_, option) != 0; }

  void add_single_option(const std::string& option, Words& out) {
    if (is_removed(option)) {
      note_change();
      return;
    }
    options_.push_back(option);
    if (!is_flag(option)) {
      refuse_if_like_flag(option, "is not an option. Write -Xsandbox-jni, or -Xsandbox-jni:OPTIONS as one word.");
      out.push_back(option);
      return;
    }
    note_change();
    if (agent_flag_ == nullptr) {
      agent_flag_ = &out.emplace_back("-agentpath:" + agent_);
    }
    if (option.size() > kFlag.size() + 1) {
      *agent_flag_ += text(std::exchange(has_options_, true) ? ',' : '=', option.substr(kFlag.size() + 1));
    }
  }

  // False if the JVM can be left to read the file.
  bool add_options_file(const std::string& path, Words& out) {
    const std::optional<OptionFile> file = read_option_file(path);
    const std::optional<Words> words = file ? split_variable(file->contents) : std::nullopt;
    if (!file || !words) {
      return false;
    }
    const auto changes = [&](const std::string& word) { return is_flag(word) || is_removed(word); };
    const bool is_replaced = !file->can_be_reread || std::ranges::any_of(*words, changes);
    Words unchanged;
    for (const std::string& word : *words) {
      if (is_replaced && !word.starts_with('-')) {
        throw SetupError(printable(text('"', word, "\" in ", path, " is not an option. Such a file has no comments.")));
      }
      add_single_option(word, is_replaced ? out : unchanged);
    }
    changes_ += is_replaced ? 1 : 0;
    return is_replaced;
  }

  std::string name_;
  const std::string& agent_;
  const Words& removed_;
  std::string* agent_flag_ = nullptr;  // In a list, so it never moves.
  bool has_options_ = false;
  int changes_ = 0;
  Words options_;
};

// Follows `java` through JDK_JAVA_OPTIONS and then the command line, to where the application's arguments start.
class ArgumentReader {
 public:
  struct Piece {
    Words words;
    bool is_file = false;  // They take the place of an @file.
  };

  // Adds the translation of one argument.
  void read(const std::string& argument, Source& source, Piece& out) {
    const bool is_expanded = !in_application_ && !files_disabled_;
    if (is_expanded && argument.starts_with('@') && argument != "@" && !argument.starts_with("@@")) {
      read_file(argument, source, out);
    } else if (is_expanded && argument.starts_with("--source") && argument.find(' ') != std::string::npos) {
      // The kernel passes the rest of a script's #! line as one argument.
      std::istringstream line(argument);
      for (std::string word; line >> word;) {
        read_word(word, source, out.words);
      }
    } else {
      read_word(argument, source, out.words);
    }
  }

 private:
  void read_file(const std::string& argument, Source& source, Piece& out) {
    const int changes = source.changes();
    if (const std::optional<OptionFile> file = read_option_file(argument.substr(1))) {
      const ArgumentFile split = split_argument_file(file->contents);
      for (const std::string& word : split.lost) {
        if (word.starts_with('-')) {
          source.refuse_if_like_flag(word, text("would be lost: ", argument, " has a # right after it. Add a space."));
        }
      }
      for (const std::string& word : split.words) {
        read_word(word, source, out.words);
      }
      if (!file->can_be_reread) {
        source.note_change();
      }
    }
    out.is_file = source.changes() != changes;
    if (!out.is_file) {
      out.words = {argument};
    }
  }

  void read_word(const std::string& word, Source& source, Words& out) {
    if (in_application_ || !word.starts_with('-') || word.starts_with("--module=")) {
      in_application_ = in_application_ || word.starts_with('-') || !expects_value_;
      expects_value_ = false;
      out.push_back(word);
      return;
    }
    expects_value_ = std::ranges::count(kOptionsWithValue, word) != 0;
    files_disabled_ = files_disabled_ || word == "--disable-@files";
    source.add_option(word, out);
  }

  bool expects_value_ = false;
  bool files_disabled_ = false;
  bool in_application_ = false;
};

class Translator {
 public:
  Translator(const std::string& agent, const Words& removed) : agent_(agent), removed_(removed) {}

  Translation run(const Words& arguments) && {
    translate_hotspot_variable("JAVA_TOOL_OPTIONS");
    translate_launcher_variable("JDK_JAVA_OPTIONS");
    Source source("the command line", agent_, removed_);
    for (const ArgumentReader::Piece& piece : read_all(arguments, source)) {
      std::ranges::copy(piece.is_file ? Words{as_argument_file(piece.words)} : piece.words,
                        std::back_inserter(result_.arguments));
    }
    std::ranges::copy(source.options(), std::back_inserter(result_.options));
    translate_hotspot_variable("_JAVA_OPTIONS");
    return std::move(result_);
  }

 private:
  static Words words_of(const char* variable) {
    const char* value = std::getenv(variable);
    return split_variable(value == nullptr ? "" : value).value_or(Words());
  }

  std::list<ArgumentReader::Piece> read_all(const Words& arguments, Source& source) {
    std::list<ArgumentReader::Piece> pieces;
    for (const std::string& argument : arguments) {
      reader_.read(argument, source, pieces.emplace_back());
    }
    return pieces;
  }

  void translate_hotspot_variable(const char* variable) {
    Source source(variable, agent_, removed_);
    Words words;
    for (const std::string& option : words_of(variable)) {
      source.add_option(option, words);
    }
    finish_variable(variable, source, words);
  }

  // A child JVM inherits the variable but no descriptor, so a file's words go in the variable itself.
  void translate_launcher_variable(const char* variable) {
    Source source(variable, agent_, removed_);
    Words words;
    for (const ArgumentReader::Piece& piece : read_all(words_of(variable), source)) {
      for (const std::string& word : piece.words) {
        words.push_back(piece.is_file && word.starts_with('@') ? '@' + word : word);
      }
    }
    finish_variable(variable, source, words);
  }

  void finish_variable(const char* variable, const Source& source, const Words& words) {
    std::ranges::copy(source.options(), std::back_inserter(result_.options));
    if (source.changes() != 0) {
      result_.variables[variable] = join_variable(words);
    }
  }

  const std::string& agent_;
  const Words& removed_;
  ArgumentReader reader_;
  Translation result_;
};

}  // namespace

bool is_flag(const std::string& option) { return option == kFlag || option.starts_with(text(kFlag, ':')); }

Translation translate(const Words& arguments, const std::string& agent, const Words& removed) {
  return Translator(agent, removed).run(arguments);
}

}  // namespace cheri_jni::launcher

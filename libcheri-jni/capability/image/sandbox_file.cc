#include "libcheri-jni/capability/image/sandbox_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>
#include <string_view>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::uint64_t kLargestFile = std::uint64_t{2} << 30;
constexpr std::uint32_t kHighestProcessorLevel = 4;

void require(bool condition, std::string_view otherwise) {
  if (!condition) {
    throw SetupError(text("it is malformed: ", otherwise));
  }
}

template <typename Row>
std::vector<Row> rows_of(Bytes bytes) {
  require(bytes.size() % sizeof(Row) == 0, "a table ends in the middle of a row");
  std::vector<Row> rows(bytes.size() / sizeof(Row));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<std::byte*>(rows.data()));
  return rows;
}

abi::Header parse_header(Bytes bytes) {
  if (bytes.size() < sizeof(abi::kMagic) || std::memcmp(bytes.data(), abi::kMagic, sizeof(abi::kMagic)) != 0) {
    throw SetupError("it is not a .sandbox file. Build one with cheri-jni cc.");
  }
  if (bytes.size() < sizeof(abi::Header)) {
    throw SetupError("it is truncated within its header");
  }
  const abi::Header header = rows_of<abi::Header>(bytes.first(sizeof(abi::Header))).front();
  if (header.version == 0 || header.version > abi::kFormatVersion) {
    throw SetupError(text("it has format version ", header.version, ", and this runtime reads versions 1 to ",
                          abi::kFormatVersion, ". Rebuild it with this release's cheri-jni cc."));
  }
  if (bytes.size() < header.file_size) {
    throw SetupError(text("it is truncated: it has ", bytes.size(), " of its ", header.file_size, " bytes"));
  }
  require(bytes.size() == header.file_size, "there are bytes after its end");
  if (abi::checksum(bytes.subspan(sizeof(abi::Header))) != header.checksum) {
    throw SetupError("it is damaged: its checksum is wrong");
  }
  require(header.reserved == 0, "a reserved field is set");
  require(header.processor_level >= abi::kBaselineLevel && header.processor_level <= kHighestProcessorLevel,
          "its processor level is unknown");
  return header;
}

void take_section(SandboxFile& file, const abi::Section& section, Bytes contents) {
  switch (section.kind) {
    case abi::SectionKind::kCode:
      file.code = rows_of<std::byte>(contents);
      break;
    case abi::SectionKind::kConstants:
      file.constants = rows_of<std::byte>(contents);
      break;
    case abi::SectionKind::kData:
      file.data = rows_of<std::byte>(contents);
      file.data_size = section.memory_size;
      break;
    case abi::SectionKind::kGlobals:
      file.globals = rows_of<abi::Global>(contents);
      break;
    case abi::SectionKind::kFunctions:
      file.functions = rows_of<abi::Function>(contents);
      break;
    case abi::SectionKind::kStrings:
      file.strings = rows_of<char>(contents);
      break;
    case abi::SectionKind::kOwnStrings:
      file.own_strings = rows_of<char>(contents);
      break;
    case abi::SectionKind::kUnwind:
      file.unwind = rows_of<abi::UnwindRow>(contents);
      break;
    case abi::SectionKind::kLines:
      file.lines = rows_of<abi::LineRow>(contents);
      break;
    case abi::SectionKind::kLocations:
      file.locations = rows_of<abi::Location>(contents);
      break;
    case abi::SectionKind::kDebug:
      file.debug = rows_of<std::byte>(contents);
      break;
    default:
      break;
  }
}

void check_name(const SandboxFile& file, std::uint32_t offset) {
  require(offset < file.strings.size(), "a name lies outside the strings");
}

void check_globals(const SandboxFile& file) {
  require(file.globals.size() < abi::kVersion1Pointers.first_sealed_slot() - file.pointers.first_global_slot,
          "it has too many globals");
  for (const abi::Global& global : file.globals) {
    check_name(file, global.name);
    const std::uint64_t room = (global.flags & abi::Global::kWritable) != 0 ? file.data_size : file.constants.size();
    require(std::uint64_t{global.offset} + global.size <= room, "a global lies outside its section");
  }
}

bool is_signature(std::string_view signature) {
  return !signature.empty() && std::string_view("vilfd").find(signature[0]) != std::string_view::npos &&
         signature.find_first_not_of("ilfd", 1) == std::string_view::npos;
}

void check_functions(const SandboxFile& file) {
  for (const abi::Function& function : file.functions) {
    check_name(file, function.name);
    check_name(file, function.signature);
    require(function.code_offset < file.code.size(), "a function lies outside the code");
    require(function.pointer >> abi::kTagShift == abi::kFunctionTag, "a function's pointer lacks its tag");
    // An exported function whose signature cannot be spelled has none, and matches no caller.
    const std::string_view signature = file.string_at(function.signature);
    require(signature.empty() || is_signature(signature), "a function's signature is invalid");
    require((function.flags & abi::Function::kConstructor) == 0 || is_signature(signature),
            "a constructor has no signature");
  }
}

void check_source_map(const SandboxFile& file) {
  const auto by_offset = [](const auto& left, const auto& right) { return left.code_offset < right.code_offset; };
  require(std::is_sorted(file.unwind.begin(), file.unwind.end(), by_offset), "the unwind table is not sorted");
  require(std::is_sorted(file.lines.begin(), file.lines.end(), by_offset), "the line table is not sorted");
  for (const abi::LineRow& row : file.lines) {
    require(row.location < file.locations.size(), "a line has no location");
  }
  for (std::size_t index = 0; index < file.locations.size(); ++index) {
    const abi::Location& location = file.locations[index];
    check_name(file, location.function);
    check_name(file, location.file);
    require(location.inlined_at == abi::Location::kNotInlined || location.inlined_at < index,
            "a location is inlined at a later one");
  }
}

}  // namespace

SandboxFile SandboxFile::parse(Bytes bytes) {
  const abi::Header header = parse_header(bytes);
  const Bytes body = bytes.subspan(sizeof(abi::Header));
  require(header.section_count <= body.size() / sizeof(abi::Section), "the section table lies outside the file");

  SandboxFile file;
  file.pointers = header.version == 1 ? abi::kVersion1Pointers : abi::kPointers;
  file.processor_level = header.processor_level;
  std::set<abi::SectionKind> seen;
  for (const abi::Section& section : rows_of<abi::Section>(body.first(header.section_count * sizeof(abi::Section)))) {
    require(section.reserved == 0, "a reserved field is set");
    require(seen.insert(section.kind).second, "a section appears twice");
    require(section.offset <= bytes.size() && section.size <= bytes.size() - section.offset,
            "a section lies outside the file");
    require(section.kind == abi::SectionKind::kData
                ? section.memory_size >= section.size && section.memory_size <= abi::kMaximumObjectSize
                : section.memory_size == section.size,
            "a section's size in memory is wrong");
    take_section(file, section, bytes.subspan(section.offset, section.size));
  }

  if (file.strings.empty()) {
    file.strings.push_back('\0');
  }
  require(file.strings.front() == '\0' && file.strings.back() == '\0', "the strings do not start and end with a NUL");
  check_globals(file);
  check_functions(file);
  check_source_map(file);
  return file;
}

std::vector<std::byte> read_file(const std::string& path) {
  // O_NONBLOCK, or opening a named pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file.is_open() || fstat(file.get(), &status) != 0) {
    throw SetupError(error_text(errno));
  }
  if (!S_ISREG(status.st_mode)) {
    throw SetupError("it is not a regular file");
  }
  if (static_cast<std::uint64_t>(status.st_size) > kLargestFile) {
    throw SetupError("it is larger than 2 GiB");
  }
  std::vector<std::byte> bytes(status.st_size);
  for (std::size_t filled = 0; filled < bytes.size();) {
    const ssize_t count = read(file.get(), &bytes[filled], bytes.size() - filled);
    if (count > 0) {
      filled += count;
    } else if (count == 0) {
      bytes.resize(filled);
    } else if (errno != EINTR) {
      throw SetupError(error_text(errno));
    }
  }
  return bytes;
}

}  // namespace cheri_jni::capability

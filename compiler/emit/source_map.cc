// The runtime does not link LLVM or parse DWARF, so it gets flat tables.
#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugFrame.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/DataExtractor.h>
#include <llvm/Support/Path.h>

#include <set>

#include "compiler/emit/emit.h"
#include "compiler/ir/files.h"
#include "libcheri-jni/abi/thread_block.h"

namespace cheri_jni::compiler {
namespace {

constexpr unsigned kDwarfRbp = 6;
constexpr unsigned kDwarfRsp = 7;

// A function may test the limit before it makes its frame, and its callee may make one before testing.
constexpr std::uint64_t kLargestFrame = abi::kStackRedZone / 2;

// By starting address.
std::map<std::uint64_t, StringRef> function_names(const object::ObjectFile& linked) {
  std::map<std::uint64_t, StringRef> names;
  for (const object::SymbolRef& symbol : linked.symbols()) {
    StringRef name = value_or_fail(symbol.getName(), "a symbol");
    if (name.consume_front(kSymbolPrefix)) {
      // LLVM adds suffixes, as in "helper.12".
      names[value_or_fail(symbol.getAddress(), name)] = name.split('.').first;
    }
  }
  return names;
}

// By starting address: what each function's prologue takes from the stack, before any realignment.
std::map<std::uint64_t, std::uint64_t> frame_sizes(const object::ObjectFile& linked) {
  std::map<std::uint64_t, std::uint64_t> sizes;
  for (const object::SectionRef& section : linked.sections()) {
    if (value_or_fail(section.getName(), "a section") != ".stack_sizes") {
      continue;
    }
    const DataExtractor rows(value_or_fail(section.getContents(), "the frames' sizes"), /*IsLittleEndian=*/true,
                             sizeof(std::uint64_t));
    DataExtractor::Cursor cursor(0);
    while (cursor && !rows.eof(cursor)) {
      const std::uint64_t address = rows.getAddress(cursor);
      sizes[address] = rows.getULEB128(cursor);
    }
    if (Error error = cursor.takeError()) {
      fail("the frames' sizes: " + toString(std::move(error)));
    }
  }
  return sizes;
}

class LineTable {
 public:
  explicit LineTable(Image& image) : image_(image) {}

  std::uint32_t location(StringRef function, StringRef file, std::uint32_t line, std::uint32_t inlined_at) {
    const abi::Location row{image_.intern(function), image_.intern(file), line, inlined_at};
    const auto [found, is_new] = locations_.try_emplace({row.function, row.file, line, inlined_at}, locations_.size());
    if (is_new) {
      image_.append(abi::SectionKind::kLocations, row);
    }
    return found->second;
  }

  void add_row(std::uint64_t address, std::uint32_t location) {
    if (std::exchange(previous_, location) != location) {
      image_.append(abi::SectionKind::kLines, abi::LineRow{static_cast<std::uint32_t>(address), location});
    }
  }

 private:
  Image& image_;
  std::map<std::array<std::uint32_t, 4>, std::uint32_t> locations_;
  std::uint32_t previous_ = abi::Location::kNotInlined;
};

}  // namespace

void describe_frames(const object::ObjectFile& linked, Image& image) {
  const std::unique_ptr<DWARFContext> context = DWARFContext::create(linked);
  const std::map<std::uint64_t, StringRef> names = function_names(linked);
  const std::map<std::uint64_t, std::uint64_t> sizes = frame_sizes(linked);
  std::map<std::uint64_t, abi::UnwindRow> rows;
  for (const dwarf::FrameEntry& entry : value_or_fail(context->getEHFrame(), "the unwind table")->entries()) {
    const auto* function = dyn_cast<dwarf::FDE>(&entry);
    if (function == nullptr) {
      continue;
    }
    for (const dwarf::UnwindRow& row : value_or_fail(dwarf::UnwindTable::create(function), "the unwind table")) {
      const dwarf::UnwindLocation& frame = row.getCFAValue();
      const auto size = sizes.find(function->getInitialLocation());
      if (frame.getLocation() != dwarf::UnwindLocation::RegPlusOffset || size == sizes.end() ||
          !is_contained({kDwarfRsp, kDwarfRbp}, frame.getRegister())) {
        fail(names.at(function->getInitialLocation()) + " has a frame of unknown size, which is a bug in cheri-jni");
      }
      // A frame that hangs from rbp is realigned. That takes less than its size again, as it holds what needed it.
      const bool from_rbp = frame.getRegister() == kDwarfRbp;
      if (std::max<std::uint64_t>((size->second + sizeof(void*)) * (from_rbp ? 2 : 1), frame.getOffset()) >
          kLargestFrame) {
        refuse(names.at(function->getInitialLocation()).str(), "a function that spills more than 16 KiB of registers");
      }
      const std::optional<dwarf::UnwindLocation> rbp = row.getRegisterLocations().getRegisterLocation(kDwarfRbp);
      const bool saves_rbp = rbp && rbp->getLocation() == dwarf::UnwindLocation::CFAPlusOffset;
      rows[row.getAddress()] = {.code_offset = static_cast<std::uint32_t>(row.getAddress()),
                                .frame_offset = static_cast<std::uint32_t>(frame.getOffset()),
                                .from_rbp = static_cast<std::uint16_t>(from_rbp),
                                .saved_rbp = static_cast<std::uint16_t>(saves_rbp ? -rbp->getOffset() : 0)};
    }
  }
  for (const auto& [address, name] : names) {
    if (!rows.contains(address)) {
      fail(name + " has a frame of unknown size, which is a bug in cheri-jni");
    }
  }
  for (const auto& [address, row] : rows) {
    image.append(abi::SectionKind::kUnwind, row);
  }
}

void describe_lines(const object::ObjectFile& linked, Image& image) {
  const std::unique_ptr<DWARFContext> context = DWARFContext::create(linked);
  const std::map<std::uint64_t, StringRef> names = function_names(linked);
  std::set<std::uint64_t> addresses;
  for (const auto& [address, name] : names) {
    addresses.insert(address);
  }
  for (const std::unique_ptr<DWARFUnit>& unit : context->compile_units()) {
    if (const DWARFDebugLine::LineTable* lines = context->getLineTableForUnit(unit.get())) {
      for (const DWARFDebugLine::Row& row : lines->Rows) {
        if (!row.EndSequence) {
          addresses.insert(row.Address.Address);
        }
      }
    }
  }

  LineTable table(image);
  const DILineInfoSpecifier wanted(DILineInfoSpecifier::FileLineInfoKind::BaseNameOnly, DINameKind::ShortName);
  for (const std::uint64_t address : addresses) {
    const StringRef outermost = std::prev(names.upper_bound(address))->second;
    const DIInliningInfo frames = context->getInliningInfoForAddress({address}, wanted);
    std::uint32_t location = abi::Location::kNotInlined;
    for (unsigned depth = frames.getNumberOfFrames(); depth > 0; --depth) {
      const DILineInfo& frame = frames.getFrame(depth - 1);
      const auto or_else = [](StringRef text, StringRef otherwise) {
        return text == DILineInfo::BadString ? otherwise : text;
      };
      location = table.location(or_else(frame.FunctionName, outermost),
                                sys::path::filename(or_else(frame.FileName, "")), frame.Line, location);
    }
    table.add_row(address, frames.getNumberOfFrames() > 0 ? location : table.location(outermost, "", 0, location));
  }
}

}  // namespace cheri_jni::compiler

#include "libcheri-jni/capability/image/stack_trace.h"

#include <algorithm>
#include <optional>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

constexpr std::size_t kMostFrames = 128;

template <typename Row>
const Row* row_at(const std::vector<Row>& rows, std::uintptr_t offset) {
  const auto after = std::upper_bound(rows.begin(), rows.end(), offset,
                                      [](std::uintptr_t wanted, const Row& row) { return wanted < row.code_offset; });
  return after == rows.begin() ? nullptr : &*std::prev(after);
}

void append_frames(const SandboxFile& file, std::uintptr_t offset, std::vector<NativeFrame>& frames) {
  const abi::LineRow* row = row_at(file.lines, offset);
  if (row == nullptr) {
    frames.push_back({hexadecimal(offset), "", 0});
    return;
  }
  for (std::uint32_t index = row->location; index != abi::Location::kNotInlined && frames.size() < kMostFrames;) {
    const abi::Location& location = file.locations[index];
    frames.push_back(
        {printable(file.string_at(location.function)), printable(file.string_at(location.file)), location.line});
    index = location.inlined_at;
  }
}

}  // namespace

std::vector<NativeFrame> trace_stack(const Image& image, arch::Registers registers, std::uintptr_t stack_end) {
  const auto word_at = [stack_end, lowest = registers.stack](std::uintptr_t address) -> std::optional<Word> {
    if (address < lowest || address >= stack_end || address % sizeof(Word) != 0) {
      return std::nullopt;
    }
    return arch::peek(address);
  };
  std::vector<NativeFrame> frames;
  while (image.holds_code(registers.instruction) && frames.size() < kMostFrames) {
    const std::uintptr_t offset = registers.instruction - reinterpret_cast<std::uintptr_t>(image.code().data());
    append_frames(image.file(), offset, frames);
    const abi::UnwindRow* row = row_at(image.file().unwind, offset);
    if (row == nullptr) {
      break;
    }
    const std::uintptr_t frame_address = (row->from_rbp != 0 ? registers.frame : registers.stack) + row->frame_offset;
    const std::optional<Word> return_address = word_at(frame_address - sizeof(Word));
    if (!return_address || frame_address <= registers.stack) {
      break;
    }
    if (row->saved_rbp != 0) {
      // In an epilogue it has been popped, and is back in the register.
      registers.frame = word_at(frame_address - row->saved_rbp).value_or(registers.frame);
    }
    registers.stack = frame_address;
    registers.instruction = *return_address - 1;
  }
  return frames;
}

}  // namespace cheri_jni::capability

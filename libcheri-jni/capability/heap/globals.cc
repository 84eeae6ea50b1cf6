#include "libcheri-jni/capability/heap/globals.h"

#include <algorithm>

namespace cheri_jni::capability {
namespace {

constexpr std::size_t kDataAlignment = 64;

bool is_writable(const abi::Global& global) { return (global.flags & abi::Global::kWritable) != 0; }

}  // namespace

Globals::Globals(const Image& image, abi::Slot* table)
    : image_(image), region_(std::make_shared<Region>(image.file().data_size + kDataAlignment)) {
  const SandboxFile& file = image.file();
  const auto address = reinterpret_cast<std::uintptr_t>(region_->bytes().data());
  data_ = region_->bytes().subspan(round_up(address, kDataAlignment) - address, file.data_size);
  std::copy(file.data.begin(), file.data.end(), data_.begin());

  // The loader has checked that each global lies within its section.
  for (std::uint32_t index = 0; index < file.globals.size(); ++index) {
    const abi::Global& global = file.globals[index];
    std::byte* section = is_writable(global) ? data_.data() : image.constants().data();
    write_slot(table[file.pointers.first_global_slot + index],
               {file.pointers.global_pointer(index), section + global.offset, global.size,
                is_writable(global) ? kAllPermissions : kConstantPermissions});
  }
}

bool Globals::reset() {
  if (region_.use_count() > 1) {
    return false;
  }
  const std::vector<std::byte>& initial = image_.file().data;
  if (data_.size() - initial.size() >= kPagedSize) {
    wipe_memory(region_->bytes());
  } else {
    std::fill(data_.data() + initial.size(), data_.data() + data_.size(), std::byte{0});
  }
  std::copy(initial.begin(), initial.end(), data_.data());
  return true;
}

Object Globals::describe(Word pointer) const {
  const std::uint32_t index = index_of(pointer);
  const abi::Global& global = image_.file().globals[index];
  return {Kind::kGlobal,
          true,
          0,
          global.size,
          image_.file().pointers.global_pointer(index),
          image_.file().string_at(global.name)};
}

std::shared_ptr<void> Globals::pin(Word pointer) const {
  return is_writable(image_.file().globals[index_of(pointer)]) ? region_ : image_.mapping();
}

}  // namespace cheri_jni::capability

#include "libcheri-jni/system/descriptors/table_caller.h"

#include <fcntl.h>

#include "libcheri-jni/system/descriptors/java_descriptors.h"

namespace cheri_jni::system_calls {

DescriptorTable& SystemState::table() {
  has_table_.run([&] { table_ = std::make_shared<DescriptorTable>(authority_, std::move(options_)); });
  return *table_;
}

FileSystem& SystemState::files() {
  [[clang::no_destroy]] static Baseline least;
  has_files_.run([&] {
    files_ = std::make_unique<FileSystem>(authority_, baseline_ != nullptr ? *baseline_ : least, cancellation_);
  });
  return *files_;
}

std::shared_ptr<OpenFile> TableCaller::file(GuestDescriptor number) {
  auto own = table().find(number);
  return own != nullptr ? own : borrow_from_java(authority(), files(), *this, number, Borrowing::kToUse);
}

std::shared_ptr<OpenFile> TableCaller::file_to_inspect(GuestDescriptor number) {
  auto own = table().find(number);
  return own != nullptr ? own : borrow_from_java(authority(), files(), *this, number, Borrowing::kToInspect);
}

std::shared_ptr<OpenFile> TableCaller::file_to_map(GuestDescriptor number, bool is_shared_and_writable) {
  auto found = is_shared_and_writable ? file(number) : file_to_inspect(number);
  if (found->is_standard_stream()) {
    refuse("map a standard stream", ENODEV);
  }
  const int mode = fcntl(found->get(), F_GETFL) & (O_ACCMODE | O_PATH);
  if (is_shared_and_writable || !found->is_javas() || (mode & O_ACCMODE) == O_RDONLY) {
    return found;
  }
  // Only reading was checked, and a process gets a copy of the result.
  require(mode == O_RDWR, EACCES);
  auto share = DescriptorShare::take();
  require(found->kind() == OpenFile::Kind::kStored, ENODEV);
  return std::make_shared<OpenFile>(Descriptor(checked(::open(alias_of(found->get()).c_str(), O_RDONLY | O_CLOEXEC))),
                                    std::move(share));
}

int TableCaller::install(Descriptor descriptor, int flags) {
  return add(std::make_shared<OpenFile>(std::move(descriptor)), (flags & O_CLOEXEC) != 0);
}

int TableCaller::open(const PermittedOpening& opening, int flags) {
  auto share = DescriptorShare::take();
  return add(std::make_shared<OpenFile>(open_file(opening), std::move(share)), (flags & O_CLOEXEC) != 0);
}

int TableCaller::open_stream(int stream, int flags) {
  const auto opened = std::make_shared<OpenFile>(stream);
  opened->set_stream_blocks((flags & O_NONBLOCK) == 0);
  return add(opened, (flags & O_CLOEXEC) != 0);
}

int TableCaller::add(const std::shared_ptr<OpenFile>& file, bool close_on_exec, int lowest) {
  const int number = table().add(file, close_on_exec, lowest);
  on_added(number, file, close_on_exec);
  return number;
}

void TableCaller::replace(GuestDescriptor number, const std::shared_ptr<OpenFile>& file, bool close_on_exec) {
  table().replace(number, file, close_on_exec);
  on_added(number.unchecked(), file, close_on_exec);
}

int TableCaller::install_pair(std::array<int, 2> ends, int flags, GuestPointer result) {
  Descriptor second(ends[1]);
  std::array numbers{install(Descriptor(ends[0]), flags), -1};
  try {
    numbers[1] = install(std::move(second), flags);
    store(result, numbers);
  } catch (const CallError&) {
    for (const int number : numbers) {
      table().close(GuestDescriptor(number));
    }
    throw;
  }
  return 0;
}

}  // namespace cheri_jni::system_calls

#include "libcheri-jni/binary/translated/load.h"

#include "libcheri-jni/binary/session/binary_class.h"
#include "libcheri-jni/binary/translated/host_threads.h"

namespace cheri_jni::binary::translated {

std::unique_ptr<SandboxClass> load(std::shared_ptr<const LibraryFile> library, const std::string& runtime_program,
                                   Authority& authority) {
  const auto factory = std::make_shared<Factory>(library, runtime_program, authority);
  const auto make_session = [factory](const SessionSetup& setup, Owner& owner) {
    return std::make_shared<Session>(setup, owner, factory);
  };
  const auto add_library = [factory](const std::shared_ptr<const LibraryFile>& file) {
    factory->libraries.add(file);
    factory->environment.libraries().add(file->path(), file->descriptor());
  };
  return make_binary_class(std::move(library), authority.policy(), {make_session, add_library, end_own_threads});
}

}  // namespace cheri_jni::binary::translated

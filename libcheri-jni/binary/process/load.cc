#include "libcheri-jni/binary/process/load.h"

#include "libcheri-jni/binary/process/session.h"
#include "libcheri-jni/binary/session/binary_class.h"

namespace cheri_jni::binary::process {

std::unique_ptr<SandboxClass> load(std::shared_ptr<const LibraryFile> library, const std::string& server_program,
                                   Authority& authority) {
  const auto factory = std::make_shared<ProcessFactory>(library, server_program, authority);
  const auto make_session = [factory](const SessionSetup& setup, Owner& owner) {
    return std::make_shared<Session>(setup, owner, std::bind_front(&ProcessFactory::start, factory));
  };
  const auto add_library = [factory](const std::shared_ptr<const LibraryFile>& file) {
    factory->libraries.add(file);
    factory->confinement->add_library(file->path(), file->descriptor());
  };
  return make_binary_class(std::move(library), authority.policy(),
                           {make_session, add_library, ChannelPool::close_own_channels});
}

}  // namespace cheri_jni::binary::process

// A system call cannot reach the kernel without its checks.
#include "libcheri-jni/system/core/call_policy.h"
#include "libcheri-jni/system/files/file_system.h"
#include "libcheri-jni/system/files/link_placement.h"
#include "libcheri-jni/system/io/endpoint_policy.h"

namespace cheri_jni::system_calls {

void open_a_path(FileSystem& files, Caller& caller, const std::string& path) {
  PathPolicy& policy = files.policy();
  (void)policy.permit_open(caller, path, 0);  // expected-error {{no viable conversion}}
  const ResolvedPath resolved = policy.resolve(caller, path, LastLink::kFollow);
  files.open(caller, resolved, 0);  // expected-error {{no matching member function}}
  (void)policy.pin(resolved);       // expected-error {{no viable conversion}}
  files.open(caller, policy.permit_open(caller, resolved, 0), 0);
}

void forge_a_permission(Caller& caller, const PathUse& use, const FileOpening& opening, PermittedPath permitted) {
  (void)PermittedPath(use);                // expected-error {{private constructor}}
  (void)PermittedOpening(opening);         // expected-error {{private constructor}}
  (void)Approval(Request::Kind::kListen);  // expected-error {{private constructor}}
  (void)PermittedCall(0);                  // expected-error {{private constructor}}
  caller.open(opening, 0);                 // expected-error {{no viable conversion}}
  permitted->access = Access::kWrite;      // expected-error {{cannot assign}}
}

void drop_the_applications_answer(Caller& caller) {
  caller.ask_application(Request::Kind::kSystemCall, "getpid");  // expected-error {{ignoring return value}}
}

void move_a_file(PathPolicy& policy, Caller& caller, const WritableEntry& from, const WritableEntry& to) {
  move_entry(policy, from, to, true);  // expected-error {{no matching function}}
  move_entry(policy, policy.permit_move(caller, from), to, true);
}

void connect_to(EndpointPolicy& policy, const SocketAddress& to) {
  (void)PermittedPeer(Peer{to});                       // expected-error {{private constructor}}
  const PermittedPeer bound = policy.permit_bind(to);  // expected-error {{no viable conversion}}
  (void)policy.permit_connect(to);
}

void use_a_sandboxs_number(Caller& caller, const CallArguments& arguments) {
  close(arguments.integer(0));  // expected-error {{no matching function}}
  fsync(caller.file(arguments.integer(0))->get());
}

}  // namespace cheri_jni::system_calls

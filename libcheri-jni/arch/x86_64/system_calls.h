// The system calls that x86-64 has and newer processors lack, and where its C library keeps its files.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>

namespace cheri_jni::arch {

constexpr const char* kCharacterSetDirectory = "/usr/lib/x86_64-linux-gnu/gconv";

// Each does no more than a call that the filter of process sandboxes allows everywhere. arch_prctl sets the calling
// thread's own registers.
constexpr std::array kOlderHarmlessCalls = {SYS_alarm, SYS_arch_prctl, SYS_epoll_wait, SYS_pause, SYS_time};
constexpr int kOlderPoll = SYS_poll;
constexpr int kOlderSelect = SYS_select;

// The broker serves or refuses these. A processor that lacks one gives it a number that no call has.
constexpr int kDup2 = SYS_dup2;
constexpr int kEpollCreate = SYS_epoll_create;
constexpr int kEpollWait = SYS_epoll_wait;
constexpr int kEventfd = SYS_eventfd;
constexpr int kFork = SYS_fork;
constexpr int kGetpgrp = SYS_getpgrp;
constexpr int kPipe = SYS_pipe;
constexpr int kPoll = SYS_poll;
constexpr int kSelect = SYS_select;
constexpr int kTime = SYS_time;
constexpr int kUtime = SYS_utime;
constexpr int kUtimes = SYS_utimes;
constexpr int kVfork = SYS_vfork;

struct SystemCall {
  std::uint64_t number;
  std::array<std::uint64_t, 6> words;
};

// Rewrites an older call on a path as the one that every processor has. Other calls stay as they are.
constexpr SystemCall portable_path_call(const SystemCall& call) {
  constexpr auto kHere = static_cast<std::uint64_t>(AT_FDCWD);
  const std::uint64_t first = call.words[0];
  const std::uint64_t second = call.words[1];
  const std::uint64_t third = call.words[2];
  // clang-format off
  switch (call.number) {
    case SYS_open:     return {SYS_openat,     {kHere, first, second, third}};
    case SYS_creat:    return {SYS_openat,     {kHere, first, O_CREAT | O_WRONLY | O_TRUNC, second}};
    case SYS_stat:     return {SYS_newfstatat, {kHere, first, second, 0}};
    case SYS_lstat:    return {SYS_newfstatat, {kHere, first, second, AT_SYMLINK_NOFOLLOW}};
    case SYS_access:   return {SYS_faccessat,  {kHere, first, second}};
    case SYS_readlink: return {SYS_readlinkat, {kHere, first, second, third}};
    case SYS_mkdir:    return {SYS_mkdirat,    {kHere, first, second}};
    case SYS_rmdir:    return {SYS_unlinkat,   {kHere, first, AT_REMOVEDIR}};
    case SYS_unlink:   return {SYS_unlinkat,   {kHere, first, 0}};
    case SYS_rename:   return {SYS_renameat2,  {kHere, first, kHere, second, 0}};
    case SYS_renameat: return {SYS_renameat2,  {first, second, third, call.words[3], 0}};
    case SYS_link:     return {SYS_linkat,     {kHere, first, kHere, second, 0}};
    case SYS_symlink:  return {SYS_symlinkat,  {first, kHere, second}};
    case SYS_chmod:    return {SYS_fchmodat,   {kHere, first, second}};
    case SYS_chown:    return {SYS_fchownat,   {kHere, first, second, third, 0}};
    case SYS_lchown:   return {SYS_fchownat,   {kHere, first, second, third, AT_SYMLINK_NOFOLLOW}};
    default:           return call;
  }
  // clang-format on
}

}  // namespace cheri_jni::arch

#include "runtime/platform/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace stillframe::runtime {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor MemoryFile(std::string_view bytes) {
  Descriptor file(memfd_create("stillframe", MFD_CLOEXEC));
  const ssize_t written = pwrite(file.number(), bytes.data(), bytes.size(), 0);
  return std::cmp_equal(written, bytes.size()) ? std::move(file) : Descriptor();
}

std::string ContentsOf(const Descriptor& file) {
  std::string bytes(std::max<off_t>(lseek(file.number(), 0, SEEK_END), 0), '\0');
  bytes.resize(std::max<ssize_t>(pread(file.number(), bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& command,
                            const std::vector<int>& files) {
  const auto failure = [&](int error) {
    return absl::UnavailableError(
        absl::StrCat(command[0], " cannot be started: ", std::strerror(error)));
  };
  // The descriptors are first copied to higher numbers, since one may have the number that another
  // is to get.
  std::vector<Descriptor> copies;
  for (const int file : files) {
    if (copies.emplace_back(fcntl(file, F_DUPFD_CLOEXEC, static_cast<int>(files.size()))).number() <
        0)
      return failure(errno);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < std::ssize(copies); ++i)
    posix_spawn_file_actions_adddup2(&actions, copies[i].number(), i);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  // This process's preloaded libraries and QEMU settings are not meant for the child.
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("LD_PRELOAD=") && !text.starts_with("QEMU_"))
      environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(),
                                 environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return failure(error);
  return child;
}

std::string PathOfFile(int index) { return absl::StrCat("/proc/self/fd/", index); }

bool WaitFor(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

}  // namespace stillframe::runtime

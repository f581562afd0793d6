// Implements `Transport` by running the firmware under `qemu-hexagon`, in a child process that is
// connected by a socket. This lets the NPU's code run on a machine that has no Hexagon processor.
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <future>
#include <thread>

#include "absl/strings/str_cat.h"
#include "runtime/device/transport.h"
#include "runtime/platform/subprocess.h"
#include "runtime/status.h"

namespace stillframe::runtime {

SF_EMBED(MonitorProgram)

namespace {

class Emulator final : public Transport {
 public:
  ~Emulator() override {
    if (!keeper_.joinable()) return;
    stop_.set_value();
    keeper_.join();
  }

  absl::Status Start(const std::string& path) {
    std::array<int, 2> ends = {};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      return absl::UnavailableError(absl::StrCat("it cannot be started: ", std::strerror(errno)));
    socket_ = Descriptor(ends[0]);
    const Descriptor other_end(ends[1]);
    const Descriptor program = MemoryFile(MonitorProgram());
    std::promise<absl::StatusOr<pid_t>> started;
    std::future<absl::StatusOr<pid_t>> child = started.get_future();
    // The child is killed when the thread that started it ends, so it gets a thread of its own.
    keeper_ = std::thread([&, started = std::move(started), stop = stop_.get_future()]() mutable {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      const absl::StatusOr<pid_t> spawned =
          Spawn({path, PathOfFile(3)},
                {other_end.number(), messages_.number(), messages_.number(), program.number()});
      started.set_value(spawned);
      if (spawned.ok()) Keep(*spawned, stop);
    });
    SF_LET(spawned, child.get());
    process_ = spawned;
    return absl::OkStatus();
  }

  absl::Status Send(const void* data, size_t bytes, Seconds patience) override {
    return Move(POLLOUT, bytes, patience, [&](size_t done) {
      return send(socket_.number(), static_cast<const char*>(data) + done, bytes - done,
                  MSG_DONTWAIT | MSG_NOSIGNAL);
    });
  }

  absl::Status Receive(void* data, size_t bytes, Seconds patience) override {
    return Move(POLLIN, bytes, patience, [&](size_t done) {
      return recv(socket_.number(), static_cast<char*>(data) + done, bytes - done, MSG_DONTWAIT);
    });
  }

  bool IsAlive() override {
    pollfd state = {socket_.number(), 0, 0};
    return poll(&state, 1, 0) <= 0;
  }

  void Disown() override { socket_ = Descriptor(); }
  int process() const override { return process_; }

 private:
  static void Keep(pid_t child, const std::future<void>& stop) {
    stop.wait();
    // If the user's program has reaped the child already, its id may belong to another process.
    if (waitpid(child, nullptr, WNOHANG) != 0) return;
    kill(child, SIGKILL);
    WaitFor(child);
  }

  absl::Status Move(int16_t event, size_t bytes, Seconds patience,
                    absl::FunctionRef<ssize_t(size_t)> move) {
    // The wait is counted in short steps, so that time spent suspended does not cause a timeout.
    constexpr std::chrono::milliseconds kStep{50};
    Seconds waited{0};
    for (size_t done = 0; done < bytes;) {
      const ssize_t moved = move(done);
      if (moved > 0) {
        done += moved;
        waited = {};
        continue;
      }
      if (moved == 0 || (errno != EAGAIN && errno != EINTR)) return Ended();
      if (waited >= patience)
        return absl::DeadlineExceededError(
            absl::StrCat("it has not answered for ", static_cast<int64_t>(patience.count()), " s"));
      pollfd state = {socket_.number(), event, 0};
      const auto before = std::chrono::steady_clock::now();
      poll(&state, 1, kStep.count());
      waited += std::min<Seconds>(std::chrono::steady_clock::now() - before, kStep);
    }
    return absl::OkStatus();
  }

  absl::Status Ended() const {
    const std::string said = ContentsOf(messages_);
    return absl::UnavailableError(absl::StrCat("its emulator has ended", said.empty() ? "" : ": ",
                                               said.substr(0, said.find('\n'))));
  }

  Descriptor socket_;
  Descriptor messages_ = MemoryFile();
  pid_t process_ = 0;
  std::promise<void> stop_;
  std::thread keeper_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> StartEmulator(const std::string& path) {
  auto emulator = std::make_unique<Emulator>();
  SF_TRY(emulator->Start(path));
  return emulator;
}

}  // namespace stillframe::runtime

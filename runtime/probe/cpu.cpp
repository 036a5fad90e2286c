// A processor, as one device. Its link is the memory that ranks on it share.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <thread>
#include <utility>

#include "ep/failure.h"
#include "ep/protocol/numbers.h"
#include "moe/cpu/bandwidth.h"
#include "moe/cpu/threads.h"
#include "moe/experts.h"
#include "probe/device.h"

namespace tokenyard::probe {
namespace {

constexpr size_t kPoolBytes = size_t{768} << 20;  // Several times the largest caches.
constexpr size_t kRunBytes = size_t{32} << 20;
constexpr int kCpuWidth = 1024;
constexpr int kSpinsBeforeYield = 4096;

std::string processor_name() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name"))
      return line.substr(std::min(line.find(':'), line.size() - 2) + 2);
  }
  return "CPU";
}

// A container may have less than its machine.
double usable_memory_bytes() {
  const double whole = 1.0 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  double limit = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(limit, whole) : whole;
}

void await_value(const std::atomic<int>& ball, int value) {
  for (int spins = 0; ball.load(std::memory_order_acquire) != value; ++spins) {
    if (spins > kSpinsBeforeYield) std::this_thread::yield();
  }
}

class Cpu final : public Device {
 public:
  // Each pair of bytes is a small number as bf16, and each four as f32.
  explicit Cpu(int threads)
      : threads_(threads), pool_(kPoolBytes, std::byte{0x3A}), rows_(kRunBytes, std::byte{0x3A}) {}

  Facts facts() const override {
    const std::string threads = ep::words(threads_, threads_ == 1 ? " thread" : " threads");
    return {ep::words(processor_name(), " (", threads, ")"),
            "cpu",
            usable_memory_bytes(),
            1,
            kCpuWidth,
            {"fp32", "bf16"}};
  }

  // One expert without a gate is the product and its way back.
  Trial product(const std::string& type, Shape shape) override {
    const moe::Form form{.type = type == "fp32" ? TY_EP_F32 : TY_EP_BF16,
                         .hidden = shape.inputs,
                         .inner = shape.outputs,
                         .gating = moe::Gating::kNone,
                         .gate = {moe::Activation::kRelu}};
    const size_t matrix_bytes = size_t{1} * shape.inputs * shape.outputs * ep::bytes_of(form.type);
    const auto run = [=, this, choices = std::vector<int64_t>(shape.rows),
                      scales = std::vector<float>(shape.rows, 1)](int times) {
      const moe::Batch batch{
          shape.rows, 1, rows_.data(), choices.data(), scales.data(), rows_.data() + kRunBytes / 2};
      for (int time = 0; time < times; ++time) {
        const moe::Weights weights{cold(matrix_bytes), cold(matrix_bytes)};
        experts_->run(form, {&weights, 1}, batch, {threads_});
      }
    };
    return {run, 4.0 * shape.rows * shape.inputs * shape.outputs};
  }

  Trial memory() override {
    return repeated(kPoolBytes, [this] { moe::read_speed(pool_, threads_); });
  }

  Trial launch() override {
    return repeated(1, [this] { moe::share_out(threads_, threads_, [](int, int) {}); });
  }

  Trial link() override {
    return repeated(kRunBytes,
                    [this] { std::memcpy(cold(kRunBytes), cold(kRunBytes), kRunBytes); });
  }

  Trial link_hop() override {
    const auto run = [](int times) {
      std::atomic<int> ball = 0;
      const auto play = [&](int side) {
        for (int turn = side; turn < 2 * times; turn += 2) {
          await_value(ball, turn);
          ball.store(turn + 1, std::memory_order_release);
        }
      };
      const std::jthread other(play, 1);
      play(0);
    };
    return {run, 2};
  }

  Trial new_pages() override {
    return repeated(kRunBytes, [this] {
      void* pages =
          mmap(nullptr, kRunBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (pages == MAP_FAILED) throw std::bad_alloc();
      const size_t part = kRunBytes / threads_;
      moe::share_out(threads_, threads_, [&](int task, int /*thread*/) {
        std::memset(static_cast<char*>(pages) + task * part, 1, part);
      });
      munmap(pages, kRunBytes);
    });
  }

 private:
  static Trial repeated(double amount, const std::function<void()>& once) {
    const auto run = [once](int times) {
      for (int time = 0; time < times; ++time) once();
    };
    return {run, amount};
  }

  // The bytes of the pool that were used longest ago.
  std::byte* cold(size_t bytes) {
    if (next_ + bytes > kPoolBytes - ep::kLine) next_ = 0;
    const size_t skew = -reinterpret_cast<uintptr_t>(pool_.data()) % ep::kLine;
    return pool_.data() + skew + std::exchange(next_, next_ + bytes);
  }

  int threads_;
  std::vector<std::byte> pool_;
  std::vector<std::byte> rows_;  // Inputs, then outputs.
  size_t next_ = 0;
  std::unique_ptr<moe::Experts> experts_ = moe::cpu_experts();
};

}  // namespace

std::unique_ptr<Device> open_device(int number) {
  ep::check_range("threads", number, 1, 1024);
  return std::make_unique<Cpu>(number);
}

}  // namespace tokenyard::probe

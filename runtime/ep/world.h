#pragma once

#include <chrono>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "ep/network.h"
#include "ep/reader.h"

namespace tokenyard::ep {

inline constexpr int kDefaultTimeoutMs = 60'000;

inline Nanos clock_now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

// The ranks of a job, and a slow way for them to talk while they set up a group.
class World {
 public:
  World(int rank, int size) : rank_(rank), size_(size) {}
  virtual ~World() = default;
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }

  // The rest is collective.

  template <class T>
  std::vector<T> gather(const T& mine) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> all(size_);
    all_gather(&mine, all.data(), sizeof(T));
    return all;
  }

  // Runs a step that may fail on some ranks only, and then throws on all of them.
  void together(const std::function<void()>& step);

  // A network to the ranks that are `remote`, or null to use TCP.
  virtual std::unique_ptr<Network> connect(std::span<std::byte> /*window*/,
                                           const std::vector<int>& /*remote*/) {
    return nullptr;
  }

  // Lets other ranks read `window`, and us theirs; or null to use TCP.
  virtual std::unique_ptr<Reader> expose(std::span<std::byte> /*window*/, Nanos /*timeout*/) {
    return nullptr;
  }

 protected:
  virtual void all_gather(const void* mine, void* all, size_t bytes) = 0;

 private:
  int rank_, size_;
};

// What tells ranks which of them are on one machine, and which can share memory.
struct Place {
  uint64_t machine;  // A running kernel.
  uint64_t host;     // With all that follows but the process, and the label.
  uint64_t network;  // With its network namespace.
  uint64_t user;     // With its process namespace, and the user.
  int64_t process;

  static Place here(const std::string& label);
  bool is_process_of(const Place& other) const {
    return user == other.user && process == other.process;
  }
};

// Numbers the hosts in the order of their first ranks, and gives each rank's.
std::vector<int> number_hosts(const std::vector<Place>& places);

}  // namespace tokenyard::ep

// What ep.h leaves opaque.
struct ty_ep_world {  // NOLINT(readability-identifier-naming)
  std::unique_ptr<tokenyard::ep::World> world;
};

// MPI_Rget under one shared lock for the window's life. Only requests are tested, with a deadline:
// a flush would block for ever on a dead owner.
#include "ep/mpi/reader.h"

#include <algorithm>
#include <array>
#include <thread>

namespace tokenyard::ep {
namespace {

constexpr std::chrono::microseconds kReadingNap{20}, kServingNap{200};
constexpr int kFarewellTag = 0;

class MpiReader : public Reader {
 public:
  MpiReader(int ranks, MPI_Comm communicator, MPI_Win window, Nanos timeout)
      : communicator_(communicator),
        window_(window),
        timeout_(timeout),
        owners_(ranks),
        server_([this](const std::stop_token& stop) {
          serve(stop);
          is_serving_ = false;
        }) {}

  // The window is left to MPI_Finalize: freeing it would wait for every rank, with MPI locked.
  ~MpiReader() override {
    if (!is_orderly_) abandon_mpi();
  }

  const char* name() const override { return "mpi"; }

  void read(std::span<const Slice> round) override {
    for (const Slice& slice : round) begin(slice);
    const Nanos deadline = clock_now() + timeout_;
    for (const Slice& slice : round) {
      Owner& owner = owners_[slice.owner];
      while (!owner.is_lost && !has_arrived(owner)) {
        if (clock_now() > deadline) lose(owner);
        std::this_thread::sleep_for(kReadingNap);
      }
      if (!owner.is_lost) std::memcpy(slice.to, owner.landing->data(), slice.bytes);
    }
  }

  bool is_lost(int owner) const override { return owners_[owner].is_lost; }
  void leave() override { has_left_ = true; }
  bool is_needed() const override { return is_serving_; }
  bool lets_go_of_window() const override { return is_orderly_; }

 private:
  struct Owner {
    // A get cannot be withdrawn, so it must not aim at the caller's memory.
    std::unique_ptr<std::vector<std::byte>> landing = std::make_unique<std::vector<std::byte>>();
    MPI_Request request = MPI_REQUEST_NULL;
    bool is_lost = false, has_left = false;
  };

  static void lose(Owner& owner) {
    owner.is_lost = true;
    std::ignore = owner.landing.release();
    abandon_mpi();
  }

  void begin(const Slice& slice) {
    Owner& owner = owners_[slice.owner];
    if (owner.is_lost) return;
    owner.landing->resize(std::max(owner.landing->size(), slice.bytes));
    const auto bytes = static_cast<int>(slice.bytes);
    const auto lock = lock_mpi();
    if (has_mpi_ended() || MPI_Rget(owner.landing->data(), bytes, MPI_BYTE, slice.owner,
                                    static_cast<MPI_Aint>(slice.from), bytes, MPI_BYTE, window_,
                                    &owner.request) != MPI_SUCCESS) {
      lose(owner);
    }
  }

  static bool has_arrived(Owner& owner) {
    int done = 0;
    const auto lock = lock_mpi();
    if (has_mpi_ended() || MPI_Test(&owner.request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS) {
      lose(owner);
    }
    return done != 0;
  }

  // Without a network card that does it alone, a get is answered only inside the owner's MPI calls.
  // Returns false if it is to stop.
  bool serve_until(const std::stop_token& stop, Nanos deadline,
                   const std::function<bool()>& is_done) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(kServingNap);
      const auto lock = lock_mpi();
      if (has_mpi_ended()) break;
      int is_farewell = 0;
      MPI_Status from{};
      MPI_Iprobe(MPI_ANY_SOURCE, kFarewellTag, communicator_, &is_farewell, &from);
      if (is_farewell != 0) {
        MPI_Recv(nullptr, 0, MPI_BYTE, from.MPI_SOURCE, kFarewellTag, communicator_, &from);
        owners_[from.MPI_SOURCE].has_left = true;
      }
      if (is_done() || clock_now() > deadline) return true;
    }
    return false;
  }

  void serve(const std::stop_token& stop) {
    if (!serve_until(stop, INT64_MAX, [&] { return has_left_.load(); })) return;
    for (int rank = 0; rank < std::ssize(owners_); ++rank) {
      const auto lock = lock_mpi();
      MPI_Request sent = MPI_REQUEST_NULL;
      MPI_Isend(nullptr, 0, MPI_BYTE, rank, kFarewellTag, communicator_, &sent);
      if (sent != MPI_REQUEST_NULL) MPI_Request_free(&sent);
    }
    const auto all_are_gone = [&] {
      return std::ranges::all_of(owners_,
                                 [](const Owner& each) { return each.has_left || each.is_lost; });
    };
    while (!all_are_gone()) {
      if (!serve_until(stop, clock_now() + timeout_, all_are_gone)) return;
      call_the_roll();
    }
    if (std::ranges::any_of(owners_, &Owner::is_lost)) return;

    // A rank that has lost another will not come to MPI_Finalize, and stays away from this too.
    MPI_Request barrier = MPI_REQUEST_NULL;
    serve_until(stop, clock_now() + timeout_, [&] {
      int done = 0;
      if (barrier == MPI_REQUEST_NULL) MPI_Ibarrier(communicator_, &barrier);
      return is_orderly_ = MPI_Test(&barrier, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done != 0;
    });
  }

  // A dead rank says no farewell.
  void call_the_roll() {
    std::byte ignored{};
    std::vector<Slice> round;
    for (int rank = 0; rank < std::ssize(owners_); ++rank) {
      if (!owners_[rank].has_left) round.push_back({rank, 0, &ignored, 1});
    }
    read(round);
  }

  MPI_Comm communicator_;
  MPI_Win window_;
  Nanos timeout_;
  std::vector<Owner> owners_;
  std::atomic<bool> has_left_ = false, is_orderly_ = false, is_serving_ = true;
  std::jthread server_;
};

}  // namespace

std::unique_ptr<Reader> expose_by_mpi(World& world, MPI_Comm communicator,
                                      std::span<std::byte> window, Nanos timeout) {
  if (std::ranges::min(world.gather(int{may_call_mpi_at_any_time()})) == 0) return nullptr;
  MPI_Win exposed = MPI_WIN_NULL;
  auto lock = lock_mpi();
  const bool is_open = MPI_Win_create(window.data(), static_cast<MPI_Aint>(window.size()), 1,
                                      MPI_INFO_NULL, communicator, &exposed) == MPI_SUCCESS &&
                       MPI_Win_set_errhandler(exposed, MPI_ERRORS_RETURN) == MPI_SUCCESS &&
                       MPI_Win_lock_all(MPI_MODE_NOCHECK, exposed) == MPI_SUCCESS;
  lock.unlock();
  if (std::ranges::min(world.gather(int{is_open})) == 0) return nullptr;
  return std::make_unique<MpiReader>(world.size(), communicator, exposed, timeout);
}

}  // namespace tokenyard::ep

#include <thread>

#include "ep/mpi/network.h"
#include "ep/mpi/reader.h"
#include "ep/plugin.h"

namespace tokenyard::ep {
namespace {

// Starts a collective call, and waits for it without holding a core.
template <class F>
void run_collective(const char* name, Nanos timeout, F&& start) {
  MPI_Request request = MPI_REQUEST_NULL;
  auto lock = lock_mpi();
  check_mpi(start(&request), name);
  for (const Nanos deadline = clock_now() + timeout; clock_now() < deadline;) {
    int done = 0;
    check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), name);
    if (done != 0) return;
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(20));
    lock.lock();
  }
  abandon_mpi();
  throw Failure(TY_EP_PEER_LOST, "not all ranks joined in time",
                "every rank must create the group");
}

// A call that timed out cannot be withdrawn, so what it writes to is never freed.
MPI_Comm duplicate(MPI_Comm communicator, Nanos timeout) {
  auto* place = new MPI_Comm;
  run_collective("MPI_Comm_idup", timeout,
                 [&](MPI_Request* request) { return MPI_Comm_idup(communicator, place, request); });
  const std::unique_ptr<MPI_Comm> copy(place);
  const auto lock = lock_mpi();
  MPI_Comm_set_errhandler(*copy, MPI_ERRORS_RETURN);
  return *copy;
}

class MpiWorld : public World {
 public:
  MpiWorld(int rank, int size, MPI_Comm communicator, Nanos timeout)
      : World(rank, size), communicator_(duplicate(communicator, timeout)), timeout_(timeout) {}

  ~MpiWorld() override {
    const auto lock = lock_mpi();
    if (!has_mpi_ended()) MPI_Comm_free(&communicator_);
  }

  std::unique_ptr<Network> connect(std::span<std::byte> window,
                                   const std::vector<int>& remote) override {
    return connect_by_mpi(duplicate(communicator_, timeout_), window, remote);
  }

  std::unique_ptr<Reader> expose(std::span<std::byte> window, Nanos timeout) override {
    return expose_by_mpi(*this, duplicate(communicator_, timeout_), window, timeout);
  }

 private:
  void all_gather(const void* mine, void* all, size_t bytes) override {
    auto* place = new std::string(size() * bytes, '\0');
    std::memcpy(place->data() + rank() * bytes, mine, bytes);
    run_collective("MPI_Iallgather", timeout_, [&](MPI_Request* request) {
      return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, place->data(), static_cast<int>(bytes),
                            MPI_BYTE, communicator_, request);
    });
    const std::unique_ptr<std::string> gathered(place);
    std::memcpy(all, gathered->data(), gathered->size());
  }

  MPI_Comm communicator_;
  Nanos timeout_;
};

}  // namespace
}  // namespace tokenyard::ep

tokenyard::ep::World* ty_ep_plugin_mpi(const int* communicator, tokenyard::Nanos timeout) {
  namespace ep = tokenyard::ep;
  auto lock = ep::lock_mpi();
  ep::start_mpi();
  MPI_Comm chosen = communicator == nullptr ? MPI_COMM_WORLD : MPI_Comm_f2c(*communicator);
  if (chosen == MPI_Comm{} || chosen == MPI_COMM_NULL) {
    throw ep::invalid("there is no such MPI communicator", "give MPI_Comm_c2f(communicator)");
  }
  int rank = 0, size = 0;
  MPI_Comm_rank(chosen, &rank);
  MPI_Comm_size(chosen, &size);
  lock.unlock();
  return new ep::MpiWorld(rank, size, chosen, timeout);
}

#include "ep/mpi/library.h"

#include <array>
#include <atomic>
#include <cstdlib>

#include "ep/failure.h"

namespace tokenyard::ep {
namespace {

std::atomic<bool> is_abandoned = false, is_ours = false;

void end_mpi(int exit_status, void* /*unused*/) {
  if (exit_status == 0 && !is_abandoned && !has_mpi_ended()) MPI_Finalize();
}

}  // namespace

std::unique_lock<std::mutex> lock_mpi() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

void start_mpi() {
  int is_started = 0, level = 0;
  MPI_Initialized(&is_started);
  if (has_mpi_ended()) throw invalid("MPI has been finalised", "create the world before that");
  if (is_started != 0) return;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level), "MPI_Init_thread");
  is_ours = true;
  on_exit(end_mpi, nullptr);
}

bool has_mpi_ended() {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  return has_ended != 0;
}

bool may_call_mpi_at_any_time() {
  int level = 0;
  MPI_Query_thread(&level);
  return is_ours || level == MPI_THREAD_MULTIPLE;
}

void abandon_mpi() { is_abandoned = true; }

void check_mpi(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Failure(TY_EP_UNAVAILABLE, words(call, " failed: ", text.data()),
                "see what mpirun printed");
}

}  // namespace tokenyard::ep

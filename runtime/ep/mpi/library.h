#pragma once

#include <mpi.h>

#include <mutex>

namespace tokenyard::ep {

// Held for every call, since we ask MPI only for MPI_THREAD_SERIALIZED.
std::unique_lock<std::mutex> lock_mpi();

// Initialises MPI unless the program has, and then finalises it when the process succeeds.
void start_mpi();

bool has_mpi_ended();

// Not if the program may be making calls of its own, and asked for less than MPI_THREAD_MULTIPLE.
bool may_call_mpi_at_any_time();

// A peer is lost, so MPI_Finalize, which waits for all, must not be called.
void abandon_mpi();

void check_mpi(int status, const char* call);

}  // namespace tokenyard::ep

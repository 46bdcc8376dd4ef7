// This process's part in an MPI job, from joining to leaving.
#pragma once

#include <chrono>
#include <optional>

namespace hushgrad::mpi {

using Milliseconds = std::chrono::duration<double, std::milli>;

struct Place {
  int rank;
  int size;
};

// Starts to join the job, unless it has, and waits at most `wait` for every rank to do the same.
// Every later call must come from the same thread.
std::optional<Place> Join(Milliseconds wait);

// Throws unless this thread has joined, and has not left.
Place Here();

void Leave();

// Ends every rank, with a status that is not zero. Before this one has joined, it can only exit
// with such a status, and leave the rest to the launcher.
void Abort();

}  // namespace hushgrad::mpi

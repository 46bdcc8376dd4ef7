// The collectives of data-parallel training, over MPI_COMM_WORLD. An MPI error ends the job, which
// is MPI's default: after one, the ranks can no longer be known to be in step.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hushgrad::mpi {

struct Place {
  int rank;
  int size;
};

// Joins the job, once. Every later call must come from the same thread.
Place Join();

// Sums `values` over the ranks, in place. Rank r of n completes the sum of the coordinates from
// floor(size * r / n), and adds `addend` to them before the others get them. So the addend meets
// the finished sum, as it does in one process, and every rank ends with the same bits.
void AllReduce(std::span<float> values, std::span<const float> addend);

// Every rank's message, in order of rank. It sleeps while it waits for the last rank to arrive.
std::vector<std::vector<uint8_t>> AllGather(std::span<const uint8_t> message);

void Leave();

// Ends every rank, with a status that is not zero.
void Abort();

}  // namespace hushgrad::mpi

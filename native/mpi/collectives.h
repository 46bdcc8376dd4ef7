// The collectives of data-parallel training, over MPI_COMM_WORLD. An MPI error ends the job, which
// is MPI's default: after one, the ranks can no longer be known to be in step. They spin
// while they wait, so the ranks hold a meeting before each.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hushgrad::mpi {

// Sums `values` over the ranks, in place. Rank r of n completes the sum of the coordinates from
// floor(size * r / n), and adds `addend` to them before the others get them. So the addend meets
// the finished sum, as it does in one process, and every rank ends with the same bits.
void AllReduce(std::span<float> values, std::span<const float> addend);

// Every rank's message, in order of rank.
std::vector<std::vector<uint8_t>> AllGather(std::span<const uint8_t> message);

}  // namespace hushgrad::mpi

#include "mpi/collectives.h"

#include <mpi.h>

#include <climits>
#include <stdexcept>

#include "mpi/job.h"

namespace hushgrad::mpi {
namespace {

int Count(uint64_t size) {
  if (size > INT_MAX) throw std::invalid_argument("a collective carries fewer than 2^31 values");
  return static_cast<int>(size);
}

}  // namespace

void AllReduce(std::span<float> values, std::span<const float> addend) {
  const auto [rank, ranks] = Here();
  const int64_t size = Count(values.size());
  std::vector<int> starts(ranks), counts(ranks);
  for (int r = 0; r < ranks; ++r) {
    starts[r] = size * r / ranks;
    counts[r] = size * (r + 1) / ranks - starts[r];
  }
  if (Count(addend.size()) != counts[rank]) {
    throw std::invalid_argument("addend must have one value for each coordinate of this rank");
  }
  if (size == 0) return;
  // In float64, so that rounding does not grow with the number of ranks. The sums arrive at the
  // front.
  std::vector<double> sums(values.begin(), values.end());
  MPI_Reduce_scatter(MPI_IN_PLACE, sums.data(), counts.data(), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  float* const own = values.data() + starts[rank];
  for (size_t i = 0; i < addend.size(); ++i) own[i] = static_cast<float>(sums[i] + addend[i]);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values.data(), counts.data(), starts.data(),
                 MPI_FLOAT, MPI_COMM_WORLD);
}

std::vector<std::vector<uint8_t>> AllGather(std::span<const uint8_t> message) {
  const auto [rank, ranks] = Here();
  const int length = Count(message.size());
  std::vector<int> lengths(ranks), starts(ranks);
  MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD);

  int total = 0;
  for (int r = 0; r < ranks; ++r) {
    starts[r] = total;
    total = Count(int64_t{total} + lengths[r]);
  }
  std::vector<uint8_t> all(total);
  if (total > 0) {
    MPI_Allgatherv(message.data(), length, MPI_BYTE, all.data(), lengths.data(), starts.data(),
                   MPI_BYTE, MPI_COMM_WORLD);
  }
  std::vector<std::vector<uint8_t>> messages;
  for (int r = 0; r < ranks; ++r) {
    messages.emplace_back(all.begin() + starts[r], all.begin() + starts[r] + lengths[r]);
  }
  return messages;
}

}  // namespace hushgrad::mpi

#include "mpi/collectives.h"

#include <mpi.h>

#include <chrono>
#include <climits>
#include <stdexcept>
#include <thread>

namespace hushgrad::mpi {
namespace {

bool Holds(int (*query)(int*)) {
  int flag = 0;
  query(&flag);
  return flag;
}

Place Here() {
  int is_main = 0;
  if (Holds(MPI_Initialized) && !Holds(MPI_Finalized)) MPI_Is_thread_main(&is_main);
  if (!is_main) throw std::logic_error("this thread is not in an MPI job");
  Place place;
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.size);
  return place;
}

int Count(uint64_t size) {
  if (size > INT_MAX) throw std::invalid_argument("a collective carries fewer than 2^31 values");
  return static_cast<int>(size);
}

// MPI's own wait spins, and would take cores from a rank that is still calibrating the noise.
void SleepUntilDone(MPI_Request& request) {
  using namespace std::chrono_literals;
  const auto spin_until = std::chrono::steady_clock::now() + 5ms;
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), !done;) {
    if (std::chrono::steady_clock::now() > spin_until) std::this_thread::sleep_for(200us);
  }
}

}  // namespace

Place Join() {
  if (!Holds(MPI_Initialized)) {
    int provided;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  }
  return Here();
}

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
  MPI_Request request;
  MPI_Iallgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD, &request);
  SleepUntilDone(request);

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

void Leave() {
  Here();
  MPI_Finalize();
}

void Abort() {
  Here();
  MPI_Abort(MPI_COMM_WORLD, 1);
}

}  // namespace hushgrad::mpi

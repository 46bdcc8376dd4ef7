#include "mpi/job.h"

#include <mpi.h>

#include <cstdlib>
#include <future>
#include <stdexcept>
#include <thread>

namespace hushgrad::mpi {
namespace {

// MPI_Init cannot be interrupted, so it runs on a thread of its own, which MPI then requires to
// call MPI_Finalize too. That thread is idle in between, so no two calls overlap.
struct Membership {
  std::promise<void> joined, leaving;
  std::future<void> has_joined = joined.get_future(), is_leaving = leaving.get_future();
  const std::thread::id caller = std::this_thread::get_id();
  std::thread keeper{[this] {
    int initialized, provided;
    MPI_Initialized(&initialized);
    if (!initialized) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    joined.set_value();
    is_leaving.wait();
    MPI_Finalize();
  }};

  bool Joined(Milliseconds wait = {}) const {
    return has_joined.wait_for(wait) == std::future_status::ready;
  }
};

// Never destroyed: the process may exit while the keeper waits.
Membership* membership = nullptr;

bool IsMember() {
  return membership && membership->caller == std::this_thread::get_id() &&
         membership->keeper.joinable() && membership->Joined();
}

}  // namespace

std::optional<Place> Join(Milliseconds wait) {
  if (!membership) membership = new Membership;
  if (!membership->Joined(wait)) return std::nullopt;
  return Here();
}

Place Here() {
  if (!IsMember()) throw std::logic_error("this thread is not in an MPI job");
  Place place;
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.size);
  return place;
}

void Leave() {
  Here();
  membership->leaving.set_value();
  membership->keeper.join();
}

void Abort() {
  if (IsMember()) MPI_Abort(MPI_COMM_WORLD, 1);
  std::_Exit(1);
}

}  // namespace hushgrad::mpi

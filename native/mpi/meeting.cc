#include "mpi/meeting.h"

#include <mpi.h>

#include <algorithm>
#include <stdexcept>
#include <thread>

namespace hushgrad::mpi {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Ranks in a healthy step differ by less than this, and lose nothing to a nap.
constexpr auto kSpin = 5ms;
// A nap is this part of the wait so far, so waking late adds about 1% to any wait.
constexpr int kNapsPerWait = 100;
constexpr Clock::duration kLongestNap = 20ms;

// MPI holds pointers into this until the meeting is over. The vectors are by rank.
struct {
  bool open = false;
  Clock::time_point start;
  char own;
  std::vector<char> theirs;
  std::vector<MPI_Request> sends, receives;
} meeting;

// Whether all have come. The request of each that has becomes null.
bool AllHaveCome() {
  auto& receives = meeting.receives;
  for (int index, done = 1; done;) {
    MPI_Testany(receives.size(), receives.data(), &index, &done, MPI_STATUS_IGNORE);
    if (done && index == MPI_UNDEFINED) return true;
  }
  return false;
}

}  // namespace

void Arrive(bool quitting) {
  const auto [rank, ranks] = Here();
  if (meeting.open) throw std::logic_error("the last meeting is not over");
  meeting.open = true;
  meeting.start = Clock::now();
  meeting.own = quitting;
  meeting.theirs.assign(ranks, false);
  meeting.sends.assign(ranks, MPI_REQUEST_NULL);
  meeting.receives.assign(ranks, MPI_REQUEST_NULL);
  // Messages between two ranks keep their order, so one tag serves every meeting.
  for (int r = 0; r < ranks; ++r) {
    if (r == rank) continue;
    MPI_Irecv(&meeting.theirs[r], 1, MPI_CHAR, r, 0, MPI_COMM_WORLD, &meeting.receives[r]);
    MPI_Isend(&meeting.own, 1, MPI_CHAR, r, 0, MPI_COMM_WORLD, &meeting.sends[r]);
  }
}

Attendance TakeAttendance(Milliseconds wait) {
  const int ranks = Here().size;
  if (!meeting.open) throw std::logic_error("this rank is not at a meeting");
  const auto deadline = Clock::now() + wait;
  while (!AllHaveCome() && Clock::now() < deadline) {
    const auto waited = Clock::now() - meeting.start;
    if (waited > kSpin) std::this_thread::sleep_for(std::min(waited / kNapsPerWait, kLongestNap));
  }
  Attendance attendance;
  for (int r = 0; r < ranks; ++r) {
    if (meeting.receives[r] != MPI_REQUEST_NULL) {
      attendance.absent.push_back(r);
    } else if (meeting.theirs[r]) {
      attendance.quitting.push_back(r);
    }
  }
  if (attendance.absent.empty()) {
    MPI_Waitall(ranks, meeting.sends.data(), MPI_STATUSES_IGNORE);
    meeting.open = false;
  }
  return attendance;
}

}  // namespace hushgrad::mpi

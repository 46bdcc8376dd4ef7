// A barrier that sleeps, can be waited for a while at a time, and knows who is missing.
#pragma once

#include <vector>

#include "mpi/job.h"

namespace hushgrad::mpi {

struct Attendance {
  std::vector<int> absent;
  // Those of the other ranks that came only to say that they will not go on.
  std::vector<int> quitting;
};

// Tells every other rank that this one has come to the next meeting. The last must be over.
void Arrive(bool quitting);

// Waits until all have come, which ends the meeting, or for at most `wait`.
Attendance TakeAttendance(Milliseconds wait);

}  // namespace hushgrad::mpi

#include "libdecode/base/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

namespace rocescope {

void in_parallel(std::size_t count, unsigned jobs, const Progress& on_progress,
                 const std::function<void(std::size_t index, unsigned jobs, const Progress&)>& work) {
  const std::size_t workers = std::clamp<std::size_t>(jobs, 1, std::max<std::size_t>(count, 1));
  std::atomic<std::size_t> next = 0;
  std::mutex progress_mutex;
  double done = 0;

  const auto take_turns = [&] {
    double reported = 0;
    const Progress advance_to = [&](double share) {
      if (!on_progress) return;
      const std::lock_guard lock(progress_mutex);
      done += share - std::exchange(reported, share);
      on_progress(done / static_cast<double>(count));
    };
    for (std::size_t index = next++; index < count; index = next++) {
      reported = 0;
      work(index, static_cast<unsigned>(jobs / workers), advance_to);
      advance_to(1);
    }
  };
  std::vector<std::future<void>> helpers;
  try {
    while (helpers.size() + 1 < workers) helpers.push_back(std::async(std::launch::async, take_turns));
  } catch (const std::system_error&) {
    // The system grants no more threads, so those that there are do the work.
  }
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace rocescope

#pragma once

#include <cstddef>
#include <functional>

namespace rocescope {

using Progress = std::function<void(double)>;  // Gets the share that is done.

// Calls `work` for each index below `count`, on up to `jobs` threads. It is told how many threads it may use itself,
// and where to report its own progress. `on_progress` is called from any thread, but one at a time.
void in_parallel(std::size_t count, unsigned jobs, const Progress& on_progress,
                 const std::function<void(std::size_t index, unsigned jobs, const Progress&)>& work);

}  // namespace rocescope

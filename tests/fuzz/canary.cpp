// Commits the named fault, so that scripts/sanitize.sh can see that a sanitizer's report fails the run.
#include <climits>
#include <string_view>
#include <thread>
#include <vector>

int main(int argc, char** argv) {
  const std::string_view fault = argc > 1 ? argv[1] : "";
  int value = INT_MAX - 1;
  if (fault == "overflow") value = *(std::vector<int>(1).data() + argc);
  if (fault == "undefined") value += argc;
  // On a thread, whose stack then holds no stale pointer to it.
  if (fault == "leak") std::thread([] { new std::vector<int>(1); }).join();
  if (fault == "race") {
    std::vector<int> shared(1000);
    const auto write = [&] {
      for (int& each : shared) ++each;
    };
    const std::jthread other(write);
    write();
  }
  return value == 0 ? 1 : 0;
}

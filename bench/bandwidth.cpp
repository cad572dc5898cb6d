#include <Rcpp.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

// The most bytes a second that the threads read, each from 256 MB of its own.
// [[Rcpp::export]]
double read_bandwidth(int threads) {
  constexpr std::size_t kBytes = std::size_t{1} << 28;
  const std::vector<std::vector<char>> arrays(threads, std::vector<char>(kBytes, 1));
  std::vector<const void*> found(threads);
  double best = 0;
  for (int run = 0; run < 10; ++run) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> readers;
    for (int t = 0; t < threads; ++t)
      readers.emplace_back([&, t] { found[t] = std::memchr(arrays[t].data(), 0, kBytes); });
    for (std::thread& reader : readers) reader.join();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(threads * kBytes) / time.count());
  }
  return best;
}

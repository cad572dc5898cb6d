// The threads of one call from R, and that call's line back to the user.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "numeric/batch.h"

namespace elbo {

// Threads start on first use and end with this object, so none outlives a call or meets a fork.
class Workers {
 public:
  // `heartbeat` gets the current stage a few times a second, always on the constructing thread.
  // It may throw to stop the work.
  Workers(int threads, std::function<void(const std::string&)> heartbeat);
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  // Runs task(0), ..., task(tasks - 1) in any order, and rethrows the first exception.
  // A loop inside a shared loop runs on the thread that meets it.
  void for_each(Index tasks, const std::function<void(Index)>& task);

  // Gives the heartbeat its turn, if it is due. A long task calls this now and then.
  void check_in();

  // Names the stage that later heartbeats report. Not for use inside a task.
  void announce(std::string stage) { stage_ = std::move(stage); }

 private:
  void serve();
  void take_tasks();

  int threads_;
  std::function<void(const std::string&)> heartbeat_;
  std::string stage_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_beat_ = std::chrono::steady_clock::now();

  std::vector<std::thread> helpers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void(Index)>* task_ = nullptr;
  Index tasks_ = 0;
  std::atomic<Index> next_{0};
  int busy_ = 0;
  bool closing_ = false;
  std::exception_ptr failure_;
  std::atomic<bool> failed_{false};
};

}  // namespace elbo

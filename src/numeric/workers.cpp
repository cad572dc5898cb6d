#include "numeric/workers.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace elbo {

Workers::Workers(int threads, std::function<void(const std::string&)> heartbeat)
    : threads_(threads), heartbeat_(std::move(heartbeat)) {}

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Workers::for_each(Index tasks, const std::function<void(Index)>& task) {
  // `task_` changes only while no task runs, so it can be read here without the lock.
  if (task_ != nullptr || tasks < 2 || threads_ < 2) {
    for (Index i = 0; i < tasks; ++i) {
      task(i);
      check_in();
    }
    return;
  }
  std::unique_lock lock(mutex_);
  while (count(helpers_) + 1 < std::min<Index>(threads_, tasks)) {
    helpers_.emplace_back([this] { serve(); });
  }
  task_ = &task;
  tasks_ = tasks;
  next_ = 0;
  lock.unlock();
  changed_.notify_all();
  take_tasks();
  lock.lock();
  changed_.wait(lock, [this] { return busy_ == 0; });
  task_ = nullptr;
  failed_ = false;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Workers::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return closing_ || next_ < tasks_; });
    if (closing_) return;
    ++busy_;
    lock.unlock();
    take_tasks();
    lock.lock();
    --busy_;
    changed_.notify_all();
  }
}

void Workers::take_tasks() {
  try {
    for (Index i = next_++; i < tasks_; i = next_++) {
      (*task_)(i);
      check_in();
    }
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    failed_ = true;
    next_ = tasks_;
  }
}

void Workers::check_in() {
  // The first failure is the one that the caller hears of. This only ends the other tasks early.
  if (failed_) throw std::runtime_error("another task failed");
  if (std::this_thread::get_id() != owner_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_beat_ < std::chrono::milliseconds(100)) return;
  last_beat_ = now;
  heartbeat_(stage_);
}

}  // namespace elbo

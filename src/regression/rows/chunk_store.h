// Keeps chunks in memory, or their rows in a folder. Local effects always stay in memory.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "regression/rows/chunk.h"

namespace elbo {

class ChunkStore {
 public:
  // How much of a chunk a task reads. Each includes those before it.
  enum Need { kEffects, kSites, kColumns };

  // With an empty `folder`, nothing is written.
  explicit ChunkStore(std::string folder) : folder_(std::move(folder)) {}

  Index size() const { return count(chunks_); }
  void grow(Index by);
  void put(Index c, Chunk chunk);

  // Threads may do either to different chunks, or `read()` one. Both throw if the disk fails.
  void read(Index c, Need need, const std::function<void(const Chunk&)>& task) const;
  // The task may change anything but the data.
  void change(Index c, Need need, const std::function<void(Chunk&)>& task);
  // Gives up a chunk, of which only the effects are sure to be there.
  Chunk take_effects(Index c) { return std::move(chunks_[c]); }

 private:
  std::string path(Index c) const { return folder_ + "/chunk" + std::to_string(c); }
  Chunk load(Index c, Need need) const;
  void save(Index c, Chunk chunk, bool data_too);

  std::string folder_;
  std::vector<Chunk> chunks_;
  std::vector<std::vector<Index>> lengths_;  // of each chunk's arrays in its file
};

}  // namespace elbo

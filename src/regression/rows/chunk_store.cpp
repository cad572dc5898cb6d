#include "regression/rows/chunk_store.h"

#include <fstream>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace elbo {
namespace {

enum class Kind { kState, kResponse, kColumns };

// Calls visit(array, kind) for each array with an entry for each row, in the order of the file.
template <class Visit>
void for_each_row_array(Chunk& chunk, Visit visit) {
  for (Sites* sites : {&chunk.sites, &chunk.proposed_sites, &chunk.previous_sites}) {
    visit(sites->precision, Kind::kState);
    visit(sites->shift, Kind::kState);
  }
  for (auto* array : {&chunk.mean, &chunk.variance}) visit(*array, Kind::kState);
  for (auto* array : {&chunk.y, &chunk.weight, &chunk.offset}) visit(*array, Kind::kResponse);
  for (auto* array : {&chunk.x, &chunk.z}) visit(*array, Kind::kColumns);
  for (auto* array : {&chunk.crossed_column, &chunk.crossed_slot}) visit(*array, Kind::kColumns);
}

template <class T>
std::streamsize bytes(const std::vector<T>& array) {
  return static_cast<std::streamsize>(array.size() * sizeof(T));
}

}  // namespace

void ChunkStore::grow(Index by) {
  chunks_.resize(size() + by);
  lengths_.resize(chunks_.size());
}

void ChunkStore::put(Index c, Chunk chunk) {
  if (folder_.empty()) {
    chunks_[c] = std::move(chunk);
    return;
  }
  for_each_row_array(chunk, [&](const auto& array, Kind) { lengths_[c].push_back(count(array)); });
  save(c, std::move(chunk), true);
}

void ChunkStore::read(Index c, Need need, const std::function<void(const Chunk&)>& task) const {
  if (folder_.empty() || need == kEffects) return task(chunks_[c]);
  task(load(c, need));
}

void ChunkStore::change(Index c, Need need, const std::function<void(Chunk&)>& task) {
  if (folder_.empty()) return task(chunks_[c]);
  Chunk chunk = load(c, need);
  task(chunk);
  save(c, std::move(chunk), false);
}

Chunk ChunkStore::load(Index c, Need need) const {
  Chunk chunk = chunks_[c];
  std::ifstream file(path(c), std::ios::binary);
  auto length = lengths_[c].begin();
  for_each_row_array(chunk, [&](auto& array, Kind kind) {
    if (kind == Kind::kColumns && need != kColumns) return;
    array.resize(*length++);
    file.read(reinterpret_cast<char*>(array.data()), bytes(array));
  });
  if (!file) throw std::runtime_error("can't read the temporary file " + path(c));
  return chunk;
}

void ChunkStore::save(Index c, Chunk chunk, bool data_too) {
  // Opening for reading too keeps the rest of the file.
  std::ofstream file(path(c), std::ios::binary | (data_too ? std::ios::trunc : std::ios::in));
  for_each_row_array(chunk, [&](auto& array, Kind kind) {
    if (data_too || kind == Kind::kState)
      file.write(reinterpret_cast<const char*>(array.data()), bytes(array));
    array = std::decay_t<decltype(array)>();
  });
  if (!file.flush()) throw std::runtime_error("can't write the temporary file " + path(c));
  chunks_[c] = std::move(chunk);
}

}  // namespace elbo

#include "regression/model/effects.h"

#include "numeric/eigen.h"

namespace elbo {
namespace {

template <class T>
void append_rows(std::vector<T>& to, const std::vector<T>& from, Index first, Index last,
                 Index width = 1) {
  to.insert(to.end(), from.begin() + first * width, from.begin() + last * width);
}

}  // namespace

void GlobalRows::add(const GlobalRows& other, double scale) {
  Eigen::Map<Vector>(crossed.data(), count(crossed)) += scale * as_vector(other.crossed);
  Eigen::Map<Vector>(tail.data(), count(tail)) += scale * as_vector(other.tail);
}

void LocalEffects::append(const EffectTree& other_tree, const EffectRows& other_sums,
                          const ResidualShapes& other_residuals, Index first, Index last) {
  if (first == last) return;
  const Index chain_width = count(other_sums.chain) / other_tree.size();
  const auto shift = static_cast<int>(tree.size() - first);
  const int first_entry = other_tree.crossed_start[first];
  const int last_entry = other_tree.crossed_start[last];
  const int entry_shift = tree.crossed_start.back() - first_entry;
  for (Index r = first; r < last; ++r) {
    tree.parent.push_back(other_tree.parent[r] < 0 ? -1 : other_tree.parent[r] + shift);
    tree.crossed_start.push_back(other_tree.crossed_start[r + 1] + entry_shift);
  }
  append_rows(tree.id, other_tree.id, first, last);
  append_rows(tree.position, other_tree.position, first, last);
  append_rows(tree.crossed_column, other_tree.crossed_column, first_entry, last_entry);
  append_rows(sums.chain, other_sums.chain, first, last, chain_width);
  append_rows(sums.tail, other_sums.tail, first, last, count(other_sums.tail) / other_tree.size());
  append_rows(sums.crossed, other_sums.crossed, first_entry, last_entry);
  if (other_residuals.mean.empty()) return;
  append_rows(residuals.mean, other_residuals.mean, first, last);
  append_rows(residuals.whitening, other_residuals.whitening, first, last, chain_width);
  append_rows(residuals.rotation, other_residuals.rotation, first, last, chain_width);
  append_rows(residuals.skewness, other_residuals.skewness, first, last);
}

}  // namespace elbo

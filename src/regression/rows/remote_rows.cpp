#include "regression/rows/remote_rows.h"

#include <optional>
#include <sstream>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>

#include "regression/rows/wire.h"

namespace elbo {
namespace {

template <class Method>
struct Signature;

template <class Return, class Class, class... Parameters>
struct Signature<Return (Class::*)(Parameters...)> {
  using Result = Return;
  using Arguments = std::tuple<std::decay_t<Parameters>...>;
};

template <class Return, class Class, class... Parameters>
struct Signature<Return (Class::*)(Parameters...) const>
    : Signature<Return (Class::*)(Parameters...)> {};

template <class... Values>
std::string pack(const Values&... values) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive archive(bytes);
  archive(values...);
  return bytes.str();
}

template <auto Method>
std::string serve(RowStore& shard, cereal::BinaryInputArchive& request) {
  using Call = Signature<decltype(Method)>;
  typename Call::Arguments arguments;
  std::apply([&](auto&... each) { (request(each), ...); }, arguments);
  const auto call = [&](const auto&... each) { return (shard.*Method)(each...); };
  if constexpr (std::is_void_v<typename Call::Result>) {
    std::apply(call, arguments);
    return {};
  } else {
    return pack(std::apply(call, arguments));
  }
}

// A request starts with its method's place in this list.
constexpr std::array kServices{serve<&RowStore::rows>,
                               serve<&RowStore::elimination_cost>,
                               serve<&RowStore::global_sums>,
                               serve<&RowStore::eliminate>,
                               serve<&RowStore::couple>,
                               serve<&RowStore::marginalise>,
                               serve<&RowStore::score>,
                               serve<&RowStore::propose_sites>,
                               serve<&RowStore::advance>,
                               serve<&RowStore::retreat>,
                               serve<&RowStore::log_normaliser>,
                               serve<&RowStore::integrate>,
                               serve<&RowStore::refine_rules>,
                               serve<&RowStore::fit_residuals>,
                               serve<&RowStore::widest_row>,
                               serve<&RowStore::local_effects>,
                               serve<&RowStore::decoupled_effects>};

class RemoteRows final : public RowStore {
  template <auto Method, class... Arguments>
  auto ask(const Arguments&... arguments) const {
    using Result = typename Signature<decltype(Method)>::Result;
    const Index service =
        std::find(kServices.begin(), kServices.end(), &serve<Method>) - kServices.begin();
    const std::vector<std::string> answers = exchange_(pack(service, arguments...));
    if constexpr (!std::is_void_v<Result>) {
      std::vector<Result> parts(answers.size());
      for (Index shard = 0; shard < count(answers); ++shard) {
        std::istringstream bytes(answers[shard]);
        cereal::BinaryInputArchive archive(bytes);
        archive(parts[shard]);
        if (shard > 0) add_to(parts[0], std::exchange(parts[shard], {}));
      }
      return Result(std::move(parts.at(0)));
    }
  }

 public:
  explicit RemoteRows(Exchange exchange)
      : exchange_(std::move(exchange)),
        rows_(ask<&RowStore::rows>()),
        cost_(ask<&RowStore::elimination_cost>()) {}

  Index rows() const override { return rows_; }
  double elimination_cost() const override { return cost_; }
  GlobalRows global_sums() const override { return ask<&RowStore::global_sums>(); }
  Eliminated eliminate(const Theta& theta) const override {
    return ask<&RowStore::eliminate>(theta);
  }
  BatchMatrix couple(const Theta& theta, const BatchMatrix& effects) const override {
    return ask<&RowStore::couple>(theta, effects);
  }
  LocalSummary marginalise(const Theta& theta, const GlobalRows& globals, Coupling coupling,
                           bool to_rows) override {
    return ask<&RowStore::marginalise>(theta, globals, coupling, to_rows);
  }
  Score score(const SiteTarget& target, Divergence divergence) const override {
    return ask<&RowStore::score>(target, divergence);
  }
  Score propose_sites(const SiteTarget& target, Divergence divergence) override {
    return ask<&RowStore::propose_sites>(target, divergence);
  }
  void advance(double step) override { ask<&RowStore::advance>(step); }
  void retreat() override { ask<&RowStore::retreat>(); }
  double log_normaliser(const std::vector<double>& parameters) const override {
    if (!parameters.empty()) return ask<&RowStore::log_normaliser>(parameters);
    if (!fixed_normaliser_) fixed_normaliser_ = ask<&RowStore::log_normaliser>(parameters);
    return *fixed_normaliser_;
  }
  Batch integrate(const Theta& theta, const BatchMatrix& globals) const override {
    return ask<&RowStore::integrate>(theta, globals);
  }
  QuadratureEffort refine_rules(const Theta& theta, const BatchMatrix& globals) override {
    return ask<&RowStore::refine_rules>(theta, globals);
  }
  void fit_residuals(const std::vector<WeightedBatch>& batches) override {
    ask<&RowStore::fit_residuals>(batches);
  }
  WidestRow widest_row(const Matrix& covariance) const override {
    return ask<&RowStore::widest_row>(covariance);
  }
  LocalEffects local_effects(const Theta& theta) override {
    return ask<&RowStore::local_effects>(theta);
  }
  LocalEffects decoupled_effects(const Theta& theta, const GlobalRows& globals) override {
    return ask<&RowStore::decoupled_effects>(theta, globals);
  }

 private:
  Exchange exchange_;
  Index rows_;
  double cost_;
  mutable std::optional<double> fixed_normaliser_;
};

}  // namespace

std::unique_ptr<RowStore> remote_rows(Exchange exchange) {
  return std::make_unique<RemoteRows>(std::move(exchange));
}

std::string answer(RowStore& shard, const std::string& request) {
  std::istringstream bytes(request);
  cereal::BinaryInputArchive archive(bytes);
  Index service = 0;
  archive(service);
  return kServices.at(service)(shard, archive);
}

}  // namespace elbo

// Eight doubles that are computed on at once, held in the widest registers of the target.
//
// Every header that uses `Lanes` is compiled once for each file of targets/, inside that target's
// own namespace, so code built for two instruction sets never shares a symbol.
#pragma once

#include <cstdint>
#include <cstring>

#include "numeric/batch.h"

#ifndef ELBO_TARGET
#define ELBO_TARGET portable
#define ELBO_REGISTER_DOUBLES 2
#endif

#define ELBO_INLINE inline __attribute__((always_inline))
#define ELBO_UNROLL _Pragma("GCC unroll 32")

namespace elbo::ELBO_TARGET {

inline constexpr int kRegisterDoubles = ELBO_REGISTER_DOUBLES;
inline constexpr int kRegisters = kLanes / kRegisterDoubles;

using Register = double __attribute__((vector_size(kRegisterDoubles * sizeof(double))));
using RegisterBits = std::uint64_t __attribute__((vector_size(sizeof(Register))));

struct Lanes {
  Register part[kRegisters];

  Lanes() = default;
  // Implicit, so that formulas can mix lanes and numbers.
  ELBO_INLINE Lanes(double value) {
    ELBO_UNROLL for (Register& each : part) each = value - Register{};
  }

  ELBO_INLINE static Lanes load(const double* from) {
    Lanes lanes;
    ELBO_UNROLL for (Index r = 0; r < kRegisters; ++r) {
      std::memcpy(&lanes.part[r], from + r * kRegisterDoubles, sizeof(Register));
    }
    return lanes;
  }

  ELBO_INLINE void store(double* to) const {
    ELBO_UNROLL for (Index r = 0; r < kRegisters; ++r) {
      std::memcpy(to + r * kRegisterDoubles, &part[r], sizeof(Register));
    }
  }

  ELBO_INLINE Batch batch() const {
    Batch values;
    store(values.data());
    return values;
  }
};

// The outcome of a comparison in each lane.
struct Mask {
  decltype(Register{} < Register{}) part[kRegisters];
};

// Defines a function by what it does to register `r`.
#define ELBO_BY_REGISTER(Result, signature, expression)                             \
  ELBO_INLINE Result signature {                                                    \
    Result result;                                                                  \
    ELBO_UNROLL for (int r = 0; r < kRegisters; ++r) result.part[r] = (expression); \
    return result;                                                                  \
  }

ELBO_BY_REGISTER(Lanes, operator+(const Lanes& a, const Lanes& b), a.part[r] + b.part[r])
ELBO_BY_REGISTER(Lanes, operator-(const Lanes& a, const Lanes& b), a.part[r] - b.part[r])
ELBO_BY_REGISTER(Lanes, operator*(const Lanes& a, const Lanes& b), a.part[r] * b.part[r])
ELBO_BY_REGISTER(Lanes, operator/(const Lanes& a, const Lanes& b), a.part[r] / b.part[r])
ELBO_BY_REGISTER(Lanes, operator-(const Lanes& a), -a.part[r])
ELBO_BY_REGISTER(Mask, operator<(const Lanes& a, const Lanes& b), a.part[r] < b.part[r])
ELBO_BY_REGISTER(Lanes, select(const Mask& test, const Lanes& yes, const Lanes& no),
                 test.part[r] ? yes.part[r] : no.part[r])

// Both keep a NaN in `a`.
ELBO_BY_REGISTER(Lanes, max(const Lanes& a, const Lanes& b),
                 b.part[r] > a.part[r] ? b.part[r] : a.part[r])
ELBO_BY_REGISTER(Lanes, min(const Lanes& a, const Lanes& b),
                 b.part[r] < a.part[r] ? b.part[r] : a.part[r])

// Operations on the bits of each double.
ELBO_BY_REGISTER(Lanes, shift_left(const Lanes& a, unsigned by),
                 reinterpret_cast<Register>(reinterpret_cast<RegisterBits>(a.part[r]) << by))
ELBO_BY_REGISTER(Lanes, shift_right(const Lanes& a, unsigned by),
                 reinterpret_cast<Register>(reinterpret_cast<RegisterBits>(a.part[r]) >> by))
ELBO_BY_REGISTER(Lanes, add_bits(const Lanes& a, std::uint64_t bits),
                 reinterpret_cast<Register>(reinterpret_cast<RegisterBits>(a.part[r]) + bits))
ELBO_BY_REGISTER(Lanes, keep_bits(const Lanes& a, std::uint64_t bits),
                 reinterpret_cast<Register>(reinterpret_cast<RegisterBits>(a.part[r]) & bits))

#undef ELBO_BY_REGISTER

ELBO_INLINE Lanes& operator+=(Lanes& a, const Lanes& b) { return a = a + b; }
ELBO_INLINE Lanes& operator-=(Lanes& a, const Lanes& b) { return a = a - b; }
ELBO_INLINE Lanes abs(const Lanes& a) { return keep_bits(a, 0x7fffffffffffffffULL); }

ELBO_INLINE double sum(const Lanes& a) {
  const Batch v = a.batch();
  return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]));
}

}  // namespace elbo::ELBO_TARGET

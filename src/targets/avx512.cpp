#include "targets/baseline.h"

#ifdef ELBO_WIDE_TARGETS
#define ELBO_TARGET avx512
#define ELBO_REGISTER_DOUBLES 8
ELBO_BEGIN_TARGET("avx512f,avx512dq,avx2,fma")
#include "targets/table.inc"
ELBO_END_TARGET
#endif

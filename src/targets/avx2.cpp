#include "targets/baseline.h"

#ifdef ELBO_WIDE_TARGETS
#define ELBO_TARGET avx2
#define ELBO_REGISTER_DOUBLES 4
ELBO_BEGIN_TARGET("avx2,fma")
#include "targets/table.inc"
ELBO_END_TARGET
#endif

// nvcc: -G
// The C++ of language.h, unoptimised.
#include "language.cu"

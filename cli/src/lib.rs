//! A GPU simulator that runs unmodified CUDA programs and says how many cycles they take.

"""Code that all kernels share: JIT options, SIMD vectors, the work queue and random streams."""

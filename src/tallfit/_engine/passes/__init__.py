"""Running kernels over a Source, on threads and in order."""

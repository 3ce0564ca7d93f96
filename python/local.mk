EXTRA_DIST += python/gpuheap

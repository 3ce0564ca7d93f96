/* The toolkit's libraries, such as "cupti" and "nvrtc", found at run time and loaded locally. Each
 * function returns a handle or NULL. They look on the loader's path, then in $CUDA_HOME, in the
 * toolkit of the build and in /usr/local/cuda. */
#ifndef GPUHEAP_DRIVER_TOOLKIT_H
#define GPUHEAP_DRIVER_TOOLKIT_H

/* A copy that is already mapped, else one that suits the driver. */
void *driver_open_toolkit_library(const char *name);

/* One major version of CUDA, whichever other is mapped. */
void *driver_open_toolkit_version(const char *name, int major);

#endif

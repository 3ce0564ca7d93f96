/* Measures what a kernel's first launch takes of the device. By default the driver loads code only
 * then, and that is also when it makes room for the kernel's stacks. */
#ifndef GPUHEAP_HOOKS_FIRST_LAUNCH_H
#define GPUHEAP_HOOKS_FIRST_LAUNCH_H

/* Call it as the session starts. It does nothing unless a trace is recorded. */
void first_launch_start(void);

#endif

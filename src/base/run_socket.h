/* What the processes of a program tell the `gpuheap run` above them. Each is one datagram to an
 * abstract Unix socket, whose name is in the environment, and the kernel adds the sender's pid. */
#ifndef GPUHEAP_BASE_RUN_SOCKET_H
#define GPUHEAP_BASE_RUN_SOCKET_H

#include <stdbool.h>

#define RUN_SOCKET_VARIABLE "GPUHEAP_RUN_SOCKET"
/* The name starts with this, with the pid of `gpuheap run`. */
#define RUN_SOCKET_PREFIX "gpuheap-%d-"

/* How a datagram starts. */
#define RUN_SPOOL ""     /* an absolute path: start a writer for this spool */
#define RUN_OBSTACLE "!" /* a reason why no allocation may be seen */
#define RUN_LOADED "+"   /* the child of `gpuheap run` has loaded the library, as after each exec */

/* False if there is no such socket, as under a bare preload or on another host. */
bool run_socket_send(const char *start, const char *text);

#endif

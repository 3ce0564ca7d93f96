#include "base/run_socket.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/guest.h"

#define PATIENCE_SECONDS 5

bool run_socket_send(const char *start, const char *text)
{
    GUEST_NO_CANCEL;
    const char *name = environment_option(RUN_SOCKET_VARIABLE);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int saved_errno = errno;

    if (!name || !*name || strlen(name) >= sizeof(address.sun_path))
        return false;
    memcpy(address.sun_path + 1, name, strlen(name));
    struct msghdr datagram = {
        .msg_name = &address,
        .msg_namelen = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name)),
        .msg_iov = (struct iovec[]){{(char *)start, strlen(start)}, {(char *)text, strlen(text)}},
        .msg_iovlen = 2,
    };
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool sent = false;

    if (fd >= 0) {
        struct timeval patience = {.tv_sec = PATIENCE_SECONDS};

        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
        sent = sendmsg(fd, &datagram, MSG_NOSIGNAL) >= 0;
        close(fd);
    }
    errno = saved_errno;
    return sent;
}

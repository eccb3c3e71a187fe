/* LightGBM's and XGBoost's workers listen on every interface, and have no setting for it.
   Preloaded into the test cluster, this keeps them on 127.0.0.1 and records each attempt. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t size) {
    int (*real)(int, const struct sockaddr *, socklen_t) = dlsym(RTLD_NEXT, "bind");
    if (address->sa_family != AF_INET) return real(socket, address, size);
    struct sockaddr_in own = *(const struct sockaddr_in *)address;
    if (own.sin_addr.s_addr != htonl(INADDR_LOOPBACK)) {
        FILE *log = fopen(getenv("OUTWARD_BINDS"), "a");
        fprintf(log, "%d\n", getpid());
        fclose(log);
        own.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    }
    return real(socket, (struct sockaddr *)&own, size);
}

/* Does what its arguments say, one step after another, through the driver API.
 *
 *   leak BYTES      allocate and keep        churn N       allocate and free N times
 *   say TEXT        print a line             listen        wait for a line on stdin
 *   chdir DIR                                close         close every descriptor above 2
 *   fork            the child does the steps up to "exit"; the parent waits, and skips them
 *   daemon          the same in a new session, with no output and no waiting
 *   exec            start again with the remaining steps
 *   load FILE       call plugin_allocate() in a library, and unload it
 *   signals         from now on, print "caught NN" for each SIGINT, SIGTERM and SIGUSR1
 *   die HOW US      churn on two threads, and end by kill, segv, abort or _exit after a while;
 *                   the file "returned" counts the calls that have returned
 *   kill            end by SIGKILL
 *   exit STATUS */
#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define QUOTE(symbol) #symbol
#define DRIVER(name) ((__typeof__(name) *)dlsym(driver, QUOTE(name)))

static void *driver;
static CUcontext context;
static __typeof__(cuMemAlloc) *allocate;
static __typeof__(cuMemFree) *release;
static atomic_long uncounted, *returned = &uncounted;
static const char *death;

static void check(long failed)
{
    if (failed) {
        fprintf(stderr, "steps: failure %ld\n", failed);
        exit(99);
    }
}

static void use_device(void)
{
    if (!context) {
        check(!(driver = dlopen("libcuda.so.1", RTLD_NOW)));
        check(DRIVER(cuInit)(0));
        check(DRIVER(cuDevicePrimaryCtxRetain)(&context, 0));
        allocate = DRIVER(cuMemAlloc);
        release = DRIVER(cuMemFree);
    }
    check(DRIVER(cuCtxSetCurrent)(context));
}

static void leak(size_t bytes)
{
    CUdeviceptr block;

    use_device();
    check(allocate(&block, bytes)); /* the leak */
}

static void churn(long count)
{
    use_device();
    for (long i = 0; i != count; i++) {
        CUdeviceptr block;

        check(allocate(&block, 1000 + i % 7 * 4096));
        ++*returned;
        check(release(block));
        ++*returned;
    }
}

static void *churn_forever(void *unused)
{
    churn(-1);
    return unused;
}

static void die_now(int signal)
{
    if (!strcmp(death, "_exit"))
        _exit(signal);
    if (!strcmp(death, "abort"))
        abort();
    raise(strcmp(death, "segv") ? SIGKILL : SIGSEGV);
}

static void die(const char *how, long microseconds)
{
    int fd = open("returned", O_RDWR | O_CREAT | O_TRUNC, 0600);
    struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    pthread_t other;

    check(fd < 0 || ftruncate(fd, sizeof(*returned)));
    returned = mmap(NULL, sizeof(*returned), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    use_device();
    prctl(PR_SET_DUMPABLE, 0);
    death = how;
    signal(SIGALRM, die_now);
    setitimer(ITIMER_REAL, &timer, NULL);
    check(pthread_create(&other, NULL, churn_forever, NULL));
    churn(-1);
}

static void load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);

    check(!library);
    use_device();
    check(((int (*)(void *))dlsym(library, "plugin_allocate"))(allocate));
    dlclose(library);
}

static void print_signal(int signal)
{
    char line[] = "caught NN\n";

    line[7] = (char)('0' + signal / 10);
    line[8] = (char)('0' + signal % 10);
    if (write(STDOUT_FILENO, line, sizeof(line) - 1) < 0)
        _exit(99);
}

static void print_signals(void)
{
    signal(SIGINT, print_signal);
    signal(SIGTERM, print_signal);
    signal(SIGUSR1, print_signal);
}

/* Returns the next step for this process. */
static char **split(char **steps, int as_daemon)
{
    pid_t child = fork();

    if (!child && as_daemon) {
        setsid();
        check(!freopen("/dev/null", "w", stdout) || !freopen("/dev/null", "w", stderr));
    }
    if (!child)
        return steps;
    if (!as_daemon)
        waitpid(child, NULL, 0);
    while (strcmp(*steps, "exit") != 0)
        steps++;
    return steps + 2;
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static char **take_step(const char *step, char **rest)
{
    if (!strcmp(step, "leak")) {
        leak(number(*rest++));
    } else if (!strcmp(step, "churn")) {
        churn(number(*rest++));
    } else if (!strcmp(step, "say")) {
        puts(*rest++);
    } else if (!strcmp(step, "listen")) {
        check(!fgets((char[64]){0}, 64, stdin) && ferror(stdin));
    } else if (!strcmp(step, "chdir")) {
        check(chdir(*rest++));
    } else if (!strcmp(step, "close")) {
        for (int fd = 3; fd < 1024; fd++)
            close(fd);
    } else if (!strcmp(step, "fork") || !strcmp(step, "daemon")) {
        rest = split(rest, step[0] == 'd');
    } else if (!strcmp(step, "exec")) {
        rest[-1] = program_invocation_name;
        check(execv(rest[-1], rest - 1));
    } else if (!strcmp(step, "load")) {
        load(*rest++);
    } else if (!strcmp(step, "signals")) {
        print_signals();
    } else if (!strcmp(step, "kill")) {
        raise(SIGKILL);
    } else if (!strcmp(step, "die")) {
        die(rest[0], number(rest[1]));
    } else {
        check(strcmp(step, "exit"));
        exit((int)number(*rest));
    }
    return rest;
}

int main(int argc, char **argv)
{
    (void)argc;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char **steps = argv + 1; *steps;)
        steps = take_step(*steps, steps + 1);
    return 0;
}

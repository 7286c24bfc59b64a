// cpu_time PROGRAM [ARGUMENT]...: runs a program on the first processor, and prints the milliseconds of CPU time that it took.
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments) {
    cpu_set_t first;
    CPU_ZERO(&first);
    CPU_SET(0, &first);
    if (count < 2 || sched_setaffinity(0, sizeof first, &first) != 0) return 2;
    if (fork() == 0) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        execvp(arguments[1], arguments + 1);
        _exit(127);
    }
    int status = 0;
    struct rusage used;
    if (wait3(&status, 0, &used) < 0 || status != 0) return 1;
    printf("figure %f\n", (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e3 + (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e3);
    return 0;
}

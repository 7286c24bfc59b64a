// stopwatch TIMES PROGRAM [ARGUMENT]...: forks and execs a program that many times, and prints the mean milliseconds.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int main(int count, char **arguments) {
    if (count < 3) return 2;
    const int times = atoi(arguments[1]);
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int time = 0; time < times; time++) {
        if (fork() == 0) {
            dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
            execvp(arguments[2], arguments + 2);
            _exit(127);
        }
        int status = 0;
        if (wait(&status) < 0 || status != 0) return 1;
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("figure %f\n", ((double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) / 1e6) / times);
    return 0;
}

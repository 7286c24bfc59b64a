// Prints its pid, then each signal that it gets, with its value, until its input ends.
#include "common.h"

static void report(int signal, siginfo_t *info, void *context) {
    char line[32];
    (void)context;
    const int length = snprintf(line, sizeof line, "%d %d\n", signal, info->si_code == SI_QUEUE ? info->si_value.sival_int : 0);
    CHECK(write(STDOUT_FILENO, line, (size_t)length) == length);
}

int main(void) {
    const struct sigaction action = {.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_RESTART};
    const int signals[] = {SIGTERM, SIGINT, SIGUSR1, SIGRTMIN + 3};
    for (int index = 0; index < 4; index++) sigaction(signals[index], &action, NULL);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    return getchar() != EOF;
}

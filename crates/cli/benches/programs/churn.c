// `churn SECONDS`: short-lived threads that allocate, contend and use the processor, so that rings wrap many times.
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *turn) {
    for (int index = 0; index < 100; index++) {
        void *volatile block = malloc((size_t)600000 + (size_t)index);
        free(block);
    }
    pthread_mutex_lock(&mutex);
    usleep((size_t)turn % 64 ? 1000 : 12000);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

int main(int count, char **arguments) {
    const time_t end = time(NULL) + (count == 2 ? atol(arguments[1]) : 0);
    for (char *turn = NULL; time(NULL) < end; turn++) {
        pthread_t threads[8];
        for (int index = 0; index < 8; index++) pthread_create(&threads[index], NULL, work, turn);
        for (int index = 0; index < 8; index++) pthread_join(threads[index], NULL);
    }
}

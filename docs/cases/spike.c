// A server whose lookups stall whenever its index is saved.
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;

static void *save_index(void *unused) {
    pthread_setname_np(pthread_self(), "saver");
    for (;;) {
        usleep(400000);
        pthread_mutex_lock(&index_lock);
        usleep(300000);
        pthread_mutex_unlock(&index_lock);
    }
    return unused;
}

static void look_up(void) {
    pthread_mutex_lock(&index_lock);
    pthread_mutex_unlock(&index_lock);
}

int main(void) {
    pthread_t saver;
    pthread_create(&saver, NULL, save_index, NULL);
    for (int request = 0; request < 1000; request++) look_up(), usleep(1000);
}

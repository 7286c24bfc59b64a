// A server that forgets to forget its sessions.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct session {
    struct session *older;
    char cart[4000];
} *sessions;

static void remember_session(void) {
    struct session *session = memset(malloc(sizeof *session), 1, sizeof *session);
    session->older = sessions;
    sessions = session;
}

static void render_page(void) { free(memset(malloc(60000), ' ', 60000)); }

int main(void) {
    // It gives up at 1 GB, in case it has no limit.
    for (int request = 0; request < 250000; request++) {
        remember_session();
        render_page();
        if (request % 20 == 0) usleep(1000);
    }
}

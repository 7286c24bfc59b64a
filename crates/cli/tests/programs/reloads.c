// Loads and unloads each of its arguments in turn, all under one name.
#include <dlfcn.h>

#include "common.h"

int main(int count, char **arguments) {
    for (int index = 1; index < count; index++) {
        CHECK(link(arguments[index], "plugin.so") == 0);
        void *plugin = dlopen("./plugin.so", RTLD_NOW);
        CHECK(plugin && dlclose(plugin) == 0 && unlink("plugin.so") == 0);
    }
}

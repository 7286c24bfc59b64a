// A thread that waits for a std::mutex.
#include <mutex>
#include <thread>

#include "common.h"

static std::mutex orders;

SITE static void take_order() { const std::lock_guard<std::mutex> guard(orders); }

int main() {
    orders.lock();
    std::thread waiter(take_order);
    usleep(300000);
    orders.unlock();
    waiter.join();
}

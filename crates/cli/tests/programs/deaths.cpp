// `deaths HOW`: dies of an exception.
#include "common.h"
#include <stdexcept>
#include <string>
#include <vector>

namespace shop {
struct OutOfStock : std::runtime_error {
    using std::runtime_error::runtime_error;
};

SITE void reserve() { throw OutOfStock("no more apples"); }

SITE void stock_up() { used(std::vector<char>(unknown(size_t{1} << 60)).data()); }

SITE void apologize() {
    try {
        reserve();
    } catch (const OutOfStock &) {
        abort();
    }
}
} // namespace shop

int main(int, char **arguments) {
    if (is(arguments[1], "uncaught")) shop::reserve();
    if (is(arguments[1], "bad-alloc")) shop::stock_up();
    shop::apologize();
    return 0;
}

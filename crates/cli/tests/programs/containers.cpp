// Each container asks for a size of its own.
#include <map>
#include <new>
#include <string>
#include <vector>

#include "common.h"

namespace shop {
struct Order {
    long id;
    long size;
};
struct alignas(256) Page {
    char bytes[4 * MIB];
};
struct Catalogue {
    SITE static void fill() {
        used((new std::vector<Order>(100000))->data());
        used((new std::string(2000002, 'x'))->data());
        used(&(*new std::map<int, Page>)[1]);
        used(new char[3000003]);
        used(new Page);
    }
};
SITE void discard() {
    delete[] static_cast<char *>(used(new char[5 * MIB]));
    delete[] static_cast<Page *>(used(new (std::nothrow) Page[2]));
}
}  // namespace shop

int main() {
    shop::Catalogue::fill();
    shop::discard();
    CHECK(used(new (std::nothrow) char[unknown(GIB << 30)]) == nullptr);
    try {
        used(new char[unknown(GIB << 30)]);
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return 1;
}

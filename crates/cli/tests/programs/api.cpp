// The C API from C++.
#include <tailcone.h>

#include <stdexcept>
#include <string>

int main() {
    if (tailcone_start() != 0) return 1;
    const tailcone_field fields[] = {{"customer", TAILCONE_TEXT, nullptr}};
    const auto *order = tailcone_define_event("shop.Order", nullptr, nullptr, fields, 1);
    const auto *jobs = tailcone_define_log("Jobs");
    const std::string customer = "acme";
    TAILCONE_EMIT(order, tailcone_text(customer.data(), customer.size()));
    try {
        const tailcone::Mark mark(jobs, "parsing");
        const tailcone::Context context(tailcone_define_label("at line"), 3);
        throw std::runtime_error("bad line");
    } catch (const std::exception &) {
        const tailcone::Mark mark(jobs, "cleaning up");
    }
    const tailcone::Context context(tailcone_define_label("dumping"), 1, 2);
    return tailcone_dump("out/dump.jfr");
}

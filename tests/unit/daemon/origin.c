#include "daemon/origin.h"

#include <criterion/criterion.h>
#include <errno.h>

Test(origin, only_our_own_names_pass) {
    static const struct {
        const char *host, *origin;
        bool passes_on_tcp, passes_on_unix;
    } cases[] = {
        {NULL, NULL, true, true},
        {"127.0.0.1:7150", NULL, true, true},
        {"127.3.2.1", NULL, true, true},
        {"LocalHost:9000", "http://localhost:9000", true, true},
        {"[::1]:7150", "http://[::1]:7150", true, true},
        {"elsewhere.example", NULL, false, true},
        {"localhost.elsewhere.example", NULL, false, true},
        {"127.0.0.1.elsewhere.example:7150", NULL, false, true},
        {"localhost:7150@elsewhere.example", NULL, false, true},
        {"0.0.0.0:7150", NULL, false, true},
        {"[::]:7150", NULL, false, true},
        {"[::1", NULL, false, true},
        {"", NULL, false, true},
        {"elsewhere.example", "http://elsewhere.example", false, false},
        {"localhost:7150", "http://localhost:3000", false, false},
        {"localhost:7150", "null", false, false},
        {NULL, "http://localhost:7150", false, false},
    };
    CLEANUP(diag_done) Diag diag = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_expect_eq(origin_check(cases[i].host, cases[i].origin, false, false, &diag),
                     cases[i].passes_on_tcp ? 0 : -EACCES, "case %zu on a port", i);
        cr_expect_eq(origin_check(cases[i].host, cases[i].origin, false, true, &diag),
                     cases[i].passes_on_unix ? 0 : -EACCES, "case %zu on a Unix socket", i);
    }
}

Test(origin, a_port_is_a_number_that_fits) {
    Authority authority;
    cr_assert(authority_parse("[::1]:65535", &authority));
    cr_expect_str_eq(authority.host, "::1");
    cr_expect_eq(authority.port, 65535);
    const char *const bad[] = {"localhost:", "localhost:65536", "localhost:-1", "::1:80",
                               "[::1]80"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect(!authority_parse(bad[i], &authority), "%s", bad[i]);
}

#include "tests/bench/report.h"

#include <criterion/criterion.h>
#include <stdio.h>

#include "base/text.h"

void report(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    fflush(stdout);
}

void report_target(bool met, const char *format, ...) {
    CLEANUP(text_done) Text line = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&line, format, args);
    va_end(args);
    report("  %s: %s", text_string(&line), met ? "met" : "MISSED");
    cr_expect(met, "a target was missed");
}

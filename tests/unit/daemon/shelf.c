#include "daemon/shelf.h"

#include <criterion/criterion.h>

#include "base/memory.h"

static void count_free(void *item) {
    ++*(int *)item;
}

static bool has(Shelf *shelf, const char *name) {
    CLEANUP(loan_end) Loan loan = shelf_find(shelf, name);
    return loan.item != NULL;
}

Test(shelf, drops_what_was_used_longest_ago_but_frees_nothing_on_loan) {
    int freed[4] = {0};
    Shelf *shelf = shelf_new(2, count_free);
    Loan a = shelf_add(shelf, "a", &freed[0], 1), b = shelf_add(shelf, "b", &freed[1], 1);
    Loan again = shelf_add(shelf, "a", &freed[2], 1), c = shelf_add(shelf, "c", &freed[3], 1);
    cr_expect(again.item == a.item && freed[2] == 1);
    cr_expect(has(shelf, "a") && !has(shelf, "b") && freed[1] == 0);
    loan_end(&b);
    cr_expect_eq(freed[1], 1);

    loan_end(&a);
    loan_end(&again);
    loan_end(&c);
    shelf_remove(shelf, "c");
    cr_expect(freed[3] == 1 && freed[0] == 0);
    shelf_free(shelf);
    cr_expect_eq(freed[0], 1);
}

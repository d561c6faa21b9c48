#include "daemon/pool.h"

#include <criterion/criterion.h>

#include "base/text.h"

static Text order;
static pthread_barrier_t meeting;

static void note(void *word) {
    text_puts(&order, word);
}

static void hold_the_thread(void *context) {
    (void)context;
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
}

Test(pool, gives_projects_turns_and_keeps_the_order_within_each) {
    CLEANUP(diag_done) Diag diag = {0};
    Pool *pool = NULL;
    Task holder = {hold_the_thread};
    Task tasks[] = {{note, "a1 ", "a"},          {note, "a2 ", "a"}, {note, "a3 ", "a"},
                    {note, "b1 ", "b"},          {note, "a4 ", "a"}, {note, "n1 "},
                    {note, "b2 ", (char[]){"b"}}};
    pthread_barrier_init(&meeting, NULL, 2);
    cr_assert_eq(pool_new("test", 1, &diag, &pool), 0);
    cr_assert(pool_submit(pool, &holder));
    pthread_barrier_wait(&meeting);
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        cr_assert(pool_submit(pool, &tasks[i]));
    pthread_barrier_wait(&meeting);

    pool_stop(pool);
    cr_expect_str_eq(text_string(&order), "a1 b1 n1 a2 b2 a3 a4 ");
    cr_expect_not(pool_submit(pool, &holder));
    pool_free(pool);
    text_done(&order);
}

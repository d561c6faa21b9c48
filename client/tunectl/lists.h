/* lists.h: the API's lists, as tables. */
#pragma once
#include "client/tunectl/cli.h"

typedef struct Column {
    const char *heading; /* NULL ends a list of them */
    const char *member;
    const char *(*format)(Arena *arena, const json_t *value); /* given the item if no member is */
} Column;

/* Prints a list's items, or with --json their documents. `plural` says what they are. */
void list_print(const Cli *cli, const json_t *page, const char *plural, const Column *columns);
/* Connects, fetches a list and prints it. */
int list_show(Cli *cli, int (*fetch)(Tunerd *client), const char *plural, const Column *columns);

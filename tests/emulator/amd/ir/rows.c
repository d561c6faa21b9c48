/* A linear scan. Each lane runs the list forwards but for the loops' jumps back, and an op writes
 * only the lanes that run it, so a row is free once the list is past its last use. */
#include "tests/emulator/amd/ir/decoder.h"

typedef struct Life {
    int first, last; /* ops; `first` counts from 1, and is 0 for a row that is never named */
    Row row;
    struct Life *next_to_end;
} Life;

static void measure_lives(const Decoder *d, Life *lives) {
    const Program *program = d->program;
    for (int at = 0; at < program->ops.count; at++) {
        const Op *op = &program->ops.items[at];
        for (const Row *row = op->out; row < op->in + op->n_in; row++) {
            if (*row < 0)
                continue;
            lives[*row].first = lives[*row].first ?: at + 1;
            lives[*row].last = at;
        }
    }
    /* What comes into a loop must last through every trip. */
    vec_each (loop, &d->loops)
        for (Life *life = lives; life < lives + program->n_rows; life++)
            if (life->first <= loop->first && life->last >= loop->first && life->last < loop->last)
                life->last = loop->last;
}

/* An op's results never share a row with its inputs. */
void share_rows(Decoder *d) {
    Program *program = d->program;
    Life *lives = arena_array(&d->arena, Life, program->n_rows + 1);
    Life **ending = arena_array(&d->arena, Life *, program->ops.count);
    Row *spare = arena_array(&d->arena, Row, program->n_rows + 1);
    int n_spare = 0;
    measure_lives(d, lives);
    program->n_rows = 0;
    for (int at = 0; at < program->ops.count; at++) {
        const Op *op = &program->ops.items[at];
        for (Row *row = op->out; row < op->in + op->n_in; row++) {
            if (*row < 0)
                continue;
            Life *life = &lives[*row];
            if (life->first) {
                *life = (Life){0, life->last, n_spare ? spare[--n_spare] : program->n_rows++,
                               ending[life->last]};
                ending[life->last] = life;
            }
            *row = life->row;
        }
        for (const Life *life = ending[at]; life; life = life->next_to_end)
            spare[n_spare++] = life->row;
    }
}

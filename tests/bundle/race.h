/* race.h: one benchmark of the self-check. docs/bundle.md has the method. */
#pragma once
#include "tests/bundle/part.h"
#include "tests/bundle/problem.h"

/* Tunes the problem, checks the winner's output, and times it beside its peers. A peer that the
 * node lacks or cannot run is only noted; one that disagrees fails the part. */
int race_run(const Part *part, const Problem *problem, Diag *diag);

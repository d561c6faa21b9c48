/* single.h: the requests that stand alone, and leave nothing behind in a worker. */
#pragma once
#include "tuner/worker/serve.h"

/* {name, config, schedule, shape, target, emit} and a source -> {plan, note?} and code */
Handler serve_compile;
/* {name, configs, shape} and a source -> {}, or the first fault of the kernel's intrinsics if they
 * have one under each of those configurations, whatever its types. */
Handler serve_intrinsics;

/* These two take {name, arguments, blobs, outputs: {NAME: true}, seconds}, a source and a
 * descriptor with the blobs. They give {time_ms, outputs: {NAME: [offset, length]}} and a
 * descriptor with those .npy files. */

/* Also takes {config}. */
Handler serve_interpret;
/* Also takes {device, plan} and code, and on a GPU also gives {resources}. */
Handler serve_run;

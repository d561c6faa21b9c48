/* request.h: from a command line to a request: the kernel, the options, and the data to upload.
 * Each function connects to the daemon, once the files that it needs have been found. */
#pragma once
#include "client/tunectl/cli.h"

/* Checks the file that the operand names, and gives its kernels' documents as an array. With
 * `compiles`, a foreign source is put to its compiler as well. */
int request_check(Cli *cli, bool compiles, json_t **ret_kernels);
/* The document of the one kernel that is meant. */
int request_kernel(Cli *cli, json_t **ret_kernel);
/* As that, but an operand that names no file is a name or an id, and gives only {id}. */
int request_kernel_or_name(Cli *cli, json_t **ret_kernel);
/* A request for that kernel, with every option given. */
int request_build(Cli *cli, json_t **ret_kernel, json_t **ret_request);

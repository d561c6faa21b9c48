/* commands.h: tunectl's commands. Each prints its answer, or leaves its failure in cli->diag. */
#pragma once
#include "client/tunectl/cli.h"

int command_tune(Cli *cli);
int command_best(Cli *cli);
int command_job(Cli *cli);
int command_cancel(Cli *cli);

int command_submit(Cli *cli);
int command_ask(Cli *cli);
int command_tell(Cli *cli);
int command_lookup(Cli *cli);

int command_check(Cli *cli);
int command_run(Cli *cli);
int command_compile(Cli *cli);

int command_compare(Cli *cli);
int command_plan(Cli *cli);

int command_export(Cli *cli);
int command_import(Cli *cli);

int command_devices(Cli *cli);
int command_nodes(Cli *cli);
int command_targets(Cli *cli);
int command_kernels(Cli *cli);
int command_jobs(Cli *cli);
int command_results(Cli *cli);
int command_misses(Cli *cli);
int command_queues(Cli *cli);
int command_drain(Cli *cli);
int command_resume(Cli *cli);
int command_backup(Cli *cli);
int command_stop(Cli *cli);

int command_token(Cli *cli);
int command_projects(Cli *cli);
int command_audit(Cli *cli);

/* Reads a command line, less the program's name, and does what it says. */
int commands_dispatch(Cli *cli, char *const *words);

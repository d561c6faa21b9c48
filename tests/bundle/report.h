/* report.h: the folder that a self-check leaves behind. Everything is appended as it happens, by
 * whichever process has it, so a check that is stopped or killed keeps what it had. */
#pragma once
#include "base/json.h"

/* Creates the folder if need be, and starts its files afresh. */
int report_open(const char *folder, Diag *diag);
/* A line of report.txt, which standard output and the log get too. */
void report(const char *format, ...) PRINTF(1, 2);
/* A line of jobs.jsonl. */
void report_document(const json_t *document);
/* log.txt, for the output of other programs. */
int report_log_fd(void);

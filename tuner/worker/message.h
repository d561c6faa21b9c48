/* message.h: what the daemon and a worker say to each other over a stream socket.
 * A frame is three 32-bit lengths, a JSON object, a source and code, and may carry one descriptor.
 *
 * A worker is first told its cell, and answers from inside it (sandbox.h). Then it answers each
 * {op, ...} in turn, with a reply or with {error, message, notes}, where `error` is a negative
 * errno. serve.c lists the ops. */
#pragma once
#include "tuner/tuner.h"

/* The descriptors on which a worker finds its socket, and the program that it was started from. */
enum { WORKER_SOCKET_FD = 3, WORKER_PROGRAM_FD };
/* How many variants a run worker holds at once, and how many outputs. */
enum { BENCH_SLOTS = 12, MOST_VOTERS = 7 };

/* Ends the fault of a variant that may as well be the only one that does all the work. */
#define DOES_MORE ", and it differs only where the reference changes nothing"

/* What is sent. It is all borrowed. */
typedef struct Outgoing {
    const json_t *json;
    const KernelSource *source; /* each of these may be NULL */
    const Text *code;
    const int *fd; /* may also point at -1 */
} Outgoing;

/* What is received. */
typedef struct Message {
    json_t *json;
    Text source, code;
    int fd;
} Message;

#define NO_MESSAGE ((Message){.fd = -1})

void message_done(Message *message);

/* How long a call may wait. Zeroed, it waits for ever. */
typedef struct Patience {
    int64_t deadline_ns;
    const Host *host;
} Patience;

/* How often a wait asks its host whether to stop. */
enum { STOP_POLL_MS = 20 };

/* Both accept NULL. The second starts or stops the host's watch. */
bool host_wants_stop(const Host *host);
void host_count_time(const Host *host, bool counts);

/* These give -ETIMEDOUT, -ECANCELED, -EPIPE if the other side has gone, or -EBADMSG. After any of
 * them the socket is of no more use. */
int message_send(int socket, const Outgoing *outgoing, Patience patience);
int message_receive(int socket, Patience patience, Message *message);

json_t *error_to_json(int error, const Diag *diag);
/* 0 unless the reply is an error. */
int error_from_json(const json_t *reply, Diag *diag);

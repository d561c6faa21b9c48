#include "tuner/worker/message.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/survey.h"

enum { MOST_PART_BYTES = 1 << 28, MOST_VALUES = 1 << 21 };

typedef union Control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
} Control;

void message_done(Message *message) {
    json_decref(message->json);
    text_done(&message->source);
    text_done(&message->code);
    closep(&message->fd);
    *message = NO_MESSAGE;
}

bool host_wants_stop(const Host *host) {
    return host && host->should_stop && host->should_stop(host->context);
}

void host_count_time(const Host *host, bool counts) {
    if (host && host->watch)
        stopwatch_set(host->watch, counts);
}

static int wait_until_ready(int socket, short events, Patience patience) {
    for (;;) {
        if (host_wants_stop(patience.host))
            return -ECANCELED;
        struct pollfd watch = {.fd = socket, .events = events};
        if (poll(&watch, 1, patience.host || patience.deadline_ns ? STOP_POLL_MS : -1) > 0)
            return 0;
        if (patience.deadline_ns && clock_now_ns() > patience.deadline_ns)
            return -ETIMEDOUT;
    }
}

/* The descriptor, unless negative, travels with the first byte. */
static int send_all(int socket, const void *bytes, size_t length, int fd, Patience patience) {
    struct iovec part = {(void *)bytes, length};
    Control control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr header = {.msg_iov = &part,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = fd >= 0 ? sizeof control : 0};
    while (part.iov_len > 0) {
        ssize_t sent = sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0) {
            int r = errno == EAGAIN ? wait_until_ready(socket, POLLOUT, patience) : -EPIPE;
            if (r < 0)
                return r;
            continue;
        }
        part = (struct iovec){(char *)part.iov_base + sent, part.iov_len - sent};
        header.msg_controllen = 0;
    }
    return 0;
}

int message_send(int socket, const Outgoing *outgoing, Patience patience) {
    CLEANUP(freep) char *json = json_dumps(outgoing->json, JSON_COMPACT);
    const KernelSource *source = outgoing->source ? outgoing->source : &(KernelSource){.text = ""};
    const Text *code = outgoing->code ? outgoing->code : &(Text){0};
    if (!json || strlen(json) > MOST_PART_BYTES || code->length > MOST_PART_BYTES)
        return -EBADMSG;
    uint32_t lengths[3] = {strlen(json), source->length, code->length};
    CLEANUP(text_done) Text frame = {0};
    text_append(&frame, lengths, sizeof lengths);
    text_puts(&frame, json);
    text_append(&frame, source->text, source->length);
    text_append(&frame, text_string(code), code->length);
    return send_all(socket, frame.data, frame.length, outgoing->fd ? *outgoing->fd : -1, patience);
}

static int receive_all(int socket, size_t length, Patience patience, Text *out, int *fd) {
    while (out->length < length) {
        char chunk[1 << 14];
        size_t wanted = length - out->length;
        struct iovec part = {chunk, wanted < sizeof chunk ? wanted : sizeof chunk};
        Control control;
        struct msghdr header = {.msg_iov = &part,
                                .msg_iovlen = 1,
                                .msg_control = &control,
                                .msg_controllen = CMSG_LEN(sizeof(int))};
        ssize_t received = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (received <= 0) {
            bool is_early = received < 0 && errno == EAGAIN;
            int r = is_early ? wait_until_ready(socket, POLLIN, patience) : -EPIPE;
            if (r < 0)
                return r;
            continue;
        }
        if (CMSG_FIRSTHDR(&header)) {
            closep(fd);
            memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
        }
        text_append(out, chunk, received);
    }
    return 0;
}

int message_receive(int socket, Patience patience, Message *message) {
    CLEANUP(text_done) Text head = {0};
    CLEANUP(text_done) Text json = {0};
    Text *parts[3] = {&json, &message->source, &message->code};
    uint32_t lengths[3];
    message_done(message);
    int r = receive_all(socket, sizeof lengths, patience, &head, &message->fd);
    if (r < 0)
        return r;
    memcpy(lengths, text_string(&head), sizeof lengths);
    for (int i = 0; i < 3; i++) {
        if (lengths[i] > MOST_PART_BYTES)
            return -EBADMSG;
        if ((r = receive_all(socket, lengths[i], patience, parts[i], &message->fd)) < 0)
            return r;
    }
    if (survey_json(text_string(&json), json.length).values > MOST_VALUES)
        return -EBADMSG;
    message->json = json_loadb(text_string(&json), json.length, 0, NULL);
    return json_is_object(message->json) ? 0 : -EBADMSG;
}

json_t *error_to_json(int error, const Diag *diag) {
    return json_pack("{s:i, s:o, s:o}", "error", error, "message", json_text(diag_message(diag)),
                     "notes", diag_notes_to_json(diag));
}

int error_from_json(const json_t *reply, Diag *diag) {
    int error = (int)json_get_int(reply, "error", 0);
    if (error >= 0)
        return 0;
    diag_done(diag);
    diag_notes_from_json(diag, json_object_get(reply, "notes"));
    return diag_fail(diag, error, "%s", json_get_string(reply, "message", "a worker failed"));
}

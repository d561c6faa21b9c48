#include "tuner/sandbox/warden.h"

#include <errno.h>
#include <seccomp.h>
#include <unistd.h>

#include "base/log.h"
#include "tuner/sandbox/filter.h"

static bool is_news(Warden *warden, int call) {
    for (int i = 0; i < warden->n_logged; i++)
        if (warden->logged[i] == call)
            return false;
    if (warden->n_logged == WARDEN_MOST_LINES)
        return false;
    warden->logged[warden->n_logged++] = call;
    return true;
}

/* A call too new to have a name is said to be absent, so that its caller tries an older one. */
static int refuse(Warden *warden, pid_t worker, const struct seccomp_data *call) {
    CLEANUP(freep) char *name = seccomp_syscall_resolve_num_arch(call->arch, call->nr);
    if (is_news(warden, call->nr))
        log_at(LOG_WARNING, "the sandbox refused worker %d system call %d, %s(%#llx, %#llx, ...)",
               worker, call->nr, name ? name : "unknown", call->args[0], call->args[1]);
    return name ? -EPERM : -ENOSYS;
}

void warden_answer(Warden *warden, pid_t worker) {
    struct seccomp_notif *question;
    struct seccomp_notif_resp *answer;
    if (seccomp_notify_alloc(&question, &answer) < 0)
        return;
    if (seccomp_notify_receive(warden->listener, question) == 0) {
        /* It is in a register, so the caller cannot change it after this look. */
        pid_t target = (pid_t)question->data.args[0];
        *answer = (struct seccomp_notif_resp){.id = question->id};
        if (filter_is_aimed(question->data.nr) && target > 0 && getpgid(target) == worker)
            answer->flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        else
            answer->error = refuse(warden, worker, &question->data);
        seccomp_notify_respond(warden->listener, answer);
    }
    seccomp_notify_free(question, answer);
}

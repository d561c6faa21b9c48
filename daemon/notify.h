/* notify.h: tells a service manager how the daemon is, by sd_notify(3)'s protocol: one datagram to
 * $NOTIFY_SOCKET. Without that variable, these do nothing. */
#pragma once

/* It takes requests: after its start, and again after a reload. */
void notify_ready(void);
void notify_reloading(void);
void notify_stopping(void);

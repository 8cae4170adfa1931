/* Watches NNG's descriptors for a loop of ours, in place of NNG's polling thread. The linker sends
 * NNG's calls of its poller here; nng.cmake arranges that. There is one for the process. */
#pragma once

/* Readable while bus_poller_run() has work. It exists once NNG has made its first socket. */
int bus_poller_descriptor(void);

/* Tells NNG which of its descriptors are ready, without waiting. For one thread at a time. */
void bus_poller_run(void);

/* Mends a fault in NNG 1 that can stop it for good.
 *
 * If a pipe is closed just after a part of a frame was read or written, NNG's transport asks for
 * the rest with an operation that has been stopped. That never calls back, so the pipe's close
 * never ends, and every later close in the process waits behind it. A peer that goes away under
 * load is enough to cause it.
 *
 * The transport reaches the socket through nng_stream_recv() and nng_stream_send(), which are
 * public and so can be defined by the program. Ours call NNG's, and then fail an operation that NNG
 * has dropped. */
#pragma once

/* Call it before anything else of NNG's. */
void bus_mend_nng(void);

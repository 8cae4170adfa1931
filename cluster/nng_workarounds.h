/* Works around two faults of NNG 1 that no option avoids; docs/nng.md describes them.
 *
 * NNG's transports reach the socket through nng_stream_*() functions that are public, and so can be
 * defined by the program. Ours pass the work on to NNG's, but they fail a read or a write that NNG
 * has dropped, and they refuse every redial. */
#pragma once

/* Call it before anything else of NNG's, on the one thread that will start dialers. */
void nng_workarounds_init(void);
